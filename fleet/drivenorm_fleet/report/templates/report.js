"use strict";

const BLUE = "#1769aa", ORANGE = "#d9730d", RED = "#b3261e", GREY = "#8b96a1", PALE = "#dfe4e9";
const STYLE_COLOURS = ["#5aa7d6", "#d8c878", "#e0714f"];
const PRINT_WIDTH_PX = 680, PRINT_HEIGHT_PX = 250; // as in report.css

const find = (selector) => document.querySelector(selector);
const data = JSON.parse(find("#chart-data").textContent);
const typicalOf = new Map(Object.entries(data.typical));
const shown = { number: 0, driver: null, trips: [], trip: null, fleetScrollY: 0 };

async function unpack(base64) {
  const bytes = Uint8Array.from(atob(base64), (letter) => letter.charCodeAt(0));
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).text();
}

// Strings among the children become text nodes, so a name is never read as markup.
function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

// Plotly reads tags in labels.
const label = (text) => text.replaceAll("&", "&amp;").replaceAll("<", "&lt;");
const rounded = (score) => score.toFixed(2);
const tripName = (trip) => (trip.utc ? `${trip.utc} UTC` : `Trip ${trip.number}`);
const tripLink = (trip) => `#driver-${shown.number}/trip-${trip.number}`;

// ---- Charts. Each returns Plotly's traces and layout.

const axis = (text, more) => ({ title: { text, standoff: 8 }, automargin: true, zeroline: false, ...more });
const line = (name, color, more) => ({ name, mode: "lines", line: { color, width: 1.4 }, ...more });

// `intervals` holds [value, low, high].
function dotsWithBars(intervals, color, more) {
  return {
    mode: "markers",
    marker: { color, size: intervals.length > 60 ? 5 : 8 },
    hoverinfo: "text",
    y: intervals.map(([value]) => value),
    error_y: {
      array: intervals.map(([value, , high]) => high - value),
      arrayminus: intervals.map(([value, low]) => value - low),
      color: `${color}44`,
      width: 0,
    },
    ...more,
  };
}

function speedOverPedal(pedalTitle, more) {
  return {
    xaxis: axis("Minutes", { anchor: "y2" }),
    yaxis: axis("Speed, km/h", { domain: [0.58, 1], rangemode: "tozero", fixedrange: true }),
    yaxis2: axis(pedalTitle, { domain: [0, 0.52], rangemode: "tozero", fixedrange: true }),
    ...more,
  };
}

const charts = {
  ranks() {
    const ranked = data.drivers.filter((driver) => driver.raw);
    const last = Math.max(...ranked.map((driver) => driver.raw.place));
    const dots = (isMisplaced, name, color) => {
      const own = ranked.filter((driver) => driver.raw.isMisplaced === isMisplaced);
      return dotsWithBars(own.map((driver) => driver.raw.byScore), color, {
        name,
        x: own.map((driver) => driver.raw.place),
        text: own.map((driver) => label(driver.name)),
        customdata: own.map((driver) => driver.link),
      });
    };
    const places = { tickvals: [...new Set([0, 1, 2, 3, 4].map((at) => 1 + Math.round((at * (last - 1)) / 4)))] };
    const same = line("", PALE, { x: [1, last], y: [1, last], showlegend: false, hoverinfo: "skip" });
    return [
      [same, dots(false, "Both agree", BLUE), dots(true, "Misplaced", ORANGE)],
      { xaxis: axis("Place by the pedal as driven", places), yaxis: axis("Place by the score", places) },
    ];
  },

  styles() {
    const ranked = data.drivers.filter((driver) => driver.style);
    const vehicles = [...new Set(ranked.map((driver) => driver.vehicle))];
    const dots = data.styles.map((name, style) => {
      const own = ranked.filter((driver) => driver.style === name);
      return {
        name: `${own.length} ${name}`,
        mode: "markers",
        marker: { color: STYLE_COLOURS[style], size: ranked.length > 60 ? 7 : 11 },
        x: own.map((driver) => driver.score),
        // Spread by the golden ratio, so that equal scores do not hide one another.
        y: own.map((driver, at) => vehicles.indexOf(driver.vehicle) + 0.6 * ((at * 0.618 + 0.5) % 1) - 0.3),
        text: own.map((driver) => label(driver.name)),
        hoverinfo: "text",
        customdata: own.map((driver) => driver.link),
      };
    });
    const rows = { tickvals: [...vehicles.keys()], ticktext: vehicles.map(label), showgrid: false };
    return [dots, {
      xaxis: axis("Score; each dot is a driver", { rangemode: "tozero" }),
      yaxis: axis("", { ...rows, range: [vehicles.length - 0.5, -0.5] }),
    }];
  },

  trend() {
    const scored = shown.trips.filter((trip) => trip.score);
    const isDated = scored.every((trip) => trip.utc);
    const dots = (own, name, color) =>
      dotsWithBars(own.map((trip) => trip.score), color, {
        name,
        x: own.map((trip) => (isDated ? trip.utc : trip.number)),
        text: own.map((trip) => `${tripName(trip)}: ${rounded(trip.score[0])}`),
        customdata: own.map((trip) => trip.view && tripLink(trip)),
      });
    return [
      [
        dots(scored.filter((trip) => !trip.unusual), "One trip, with its likely range", BLUE),
        dots(scored.filter((trip) => trip.unusual), "Unusual", ORANGE),
      ],
      {
        xaxis: axis(isDated ? "" : "Trip", !isDated && scored.length < 10 && { dtick: 1 }),
        yaxis: axis("Score", { rangemode: "tozero" }),
      },
    ];
  },

  cycle() {
    const x = data.cycleKmh.map((_, second) => second / 60);
    const pedal = (bands) => ({
      x,
      y: x.map((_, second) => bands.reduce((sum, level, band) => sum + level * data.bandShapes[band][second], 0)),
      yaxis: "y2",
      hovertemplate: "%{y:.0f}%",
    });
    const traces = [line("Route", GREY, { x, y: data.cycleKmh, showlegend: false, hovertemplate: "%{y:.0f} km/h" })];
    const typicalBands = typicalOf.get(shown.driver.vehicle).band_ntp_pct;
    if (typicalBands) {
      const typical = pedal(typicalBands);
      traces.push(line("Typical driver", "#b9c2cb", { ...typical, fill: "tozeroy", fillcolor: "#b9c2cb" }));
    }
    traces.push(line("This driver", BLUE, pedal(shown.driver.bands)));
    return [traces, speedOverPedal("Pedal, %", { hovermode: "x" })];
  },

  trip() {
    const { stepS, speed, pedal, gapsS, events } = shown.trip.view;
    const series = (values) => ({
      x: values.map((_, at) => ((at + 0.5) * stepS - 0.5) / 60),
      y: values.map((value) => (value < 0 ? null : value)),
      showlegend: false,
      hovertemplate: "%{y} at %{x:.1f} min",
    });
    const marks = (isAcceleration, name, color, symbol) => {
      const own = events.filter((event) => event[2] === isAcceleration);
      const x = own.map(([second]) => second / 60), y = own.map(([, kmh]) => kmh);
      return { name, x, y, mode: "markers", marker: { color, symbol, size: 10 }, hoverinfo: "name" };
    };
    // One shape for all gaps, since Plotly is slow with many. Its outline shows the shortest too.
    const gaps = {
      name: "Gap in the data",
      path: gapsS.map(([from, to]) => `M${from / 60},0V1H${to / 60}V0Z`).join(""),
      type: "path", yref: "paper", layer: "below", showlegend: true,
      fillcolor: PALE, line: { color: PALE, width: 1 },
    };
    const traces = [
      line("Speed", GREY, series(speed)),
      marks(true, "Harsh acceleration", ORANGE, "triangle-up"),
      marks(false, "Harsh braking", RED, "triangle-down"),
    ];
    const shapes = gapsS.length ? [gaps] : [];
    if (!pedal) return [traces, { xaxis: axis("Minutes"), yaxis: axis("Speed, km/h", { rangemode: "tozero", fixedrange: true }), shapes }];
    traces.push(line("Pedal", BLUE, { ...series(pedal), yaxis: "y2" }));
    return [traces, speedOverPedal("Pedal, %", { shapes })];
  },
};

const visibleCharts = () => [...document.querySelectorAll(".chart")].filter((chart) => chart.offsetParent);

async function drawCharts() {
  for (const chart of visibleCharts()) {
    const [traces, layout] = charts[chart.dataset.chart]();
    await Plotly.newPlot(chart, traces, {
      margin: { l: 10, r: 10, t: 30, b: 10 },
      font: { family: "system-ui, sans-serif", color: "#1d2630" },
      legend: { orientation: "h", x: 0, y: 1, yanchor: "bottom" },
      hoverlabel: { namelength: -1 },
      paper_bgcolor: "transparent",
      plot_bgcolor: "transparent",
      showlegend: true,
      // On a touch screen, dragging must scroll the page and not zoom the chart.
      dragmode: matchMedia("(pointer: coarse)").matches ? false : "zoom",
      ...layout,
    }, { displayModeBar: false, responsive: true });
    chart.on("plotly_click", ({ points }) => points[0].customdata && (location.hash = points[0].customdata));
  }
}

// The browser lays out for paper only after this event, too late for Plotly to follow.
addEventListener("beforeprint", () => {
  for (const chart of visibleCharts()) {
    const width = chart.closest(".columns") ? PRINT_WIDTH_PX / 2 - 20 : PRINT_WIDTH_PX;
    Plotly.relayout(chart, { width, height: PRINT_HEIGHT_PX, "font.size": 9 });
  }
});
addEventListener("afterprint", drawCharts);

// ---- Tables.

addEventListener("click", ({ target }) => {
  if (target.matches(".unfold")) target.closest(".folded").classList.remove("folded");
});

function sortRanking(heading) {
  const table = find("#ranking");
  const sign = heading.ariaSort === "ascending" ? -1 : 1;
  for (const other of table.tHead.rows[0].cells) other.ariaSort = null;
  heading.ariaSort = sign > 0 ? "ascending" : "descending";
  const { compare } = new Intl.Collator(undefined, { numeric: true });
  const keyed = [...table.tBodies[0].rows].map((row) => {
    const cell = row.cells[heading.cellIndex];
    return { row, key: cell.dataset.key, text: cell.textContent };
  });
  keyed.sort((a, b) => {
    if (a.key === undefined) return sign * compare(a.text, b.text);
    return !a.key - !b.key || sign * (a.key - b.key); // what has no value stays last
  });
  table.tBodies[0].replaceChildren(...keyed.map(({ row }) => row));
}

for (const heading of document.querySelectorAll("#ranking th")) heading.onclick = () => sortRanking(heading);
find("#find")?.addEventListener("input", ({ target }) => {
  for (const row of find("#ranking").tBodies[0].rows) {
    const names = [...row.querySelectorAll(".name")].map((name) => name.textContent).join("\n");
    row.hidden = !names.toLowerCase().includes(target.value.trim().toLowerCase());
  }
});

// ---- Drivers' pages.

function tripRow(trip) {
  const cell = (className, ...children) => element("td", { className }, ...children);
  const [score, low, high] = trip.score?.map(rounded) ?? [];
  const flag = trip.unusual ? `unusually ${trip.unusual === "higher" ? "harsh" : "calm"}` : !score && "no score";
  return element("tr", { id: `row-${trip.number}`, title: trip.notes.join(" ") },
    cell("", trip.view ? element("a", { href: tripLink(trip) }, tripName(trip)) : tripName(trip)),
    cell("wide screen name", trip.file),
    cell("number", trip.km.toFixed(1)),
    cell("number wide", trip.minutes),
    cell("",
      ...(score ? [`${score} `, element("small", {}, `${low}–${high} `)] : []),
      flag ? element("span", { className: "flag" }, flag) : ""),
    cell("number", trip.eventCount));
}

async function showDriver(number) {
  const page = find(`#page-${number}`);
  const trips = JSON.parse(await unpack(page.dataset.trips));
  Object.assign(shown, { number, driver: data.drivers[number - 1], trips });
  find("#driver").querySelectorAll(".chart").forEach((chart) => Plotly.purge(chart));
  find("#driver").replaceChildren(page.content.cloneNode(true));
  if (!find("#trips")) return;
  find("#trips").append(find("#trips-frame").content.cloneNode(true));
  find("#trips tbody").append(...trips.map(tripRow).reverse());
  find("#trips-cut").hidden = trips.filter((trip) => trip.view).length >= find("#trips").dataset.count;
}

function showTrip(number) {
  const viewable = shown.trips.filter((trip) => trip.view);
  shown.trip = viewable.find((trip) => trip.number === number) ?? viewable.at(-1);
  if (!shown.trip) return;
  const { stepS, pedal } = shown.trip.view;
  const notes = [`From ${shown.trip.file}.`, stepS > 1 ? `Lines show ${stepS}-second averages.` : "", ...shown.trip.notes];
  find("#trip").hidden = false;
  find("#trip h2").textContent = `${pedal ? "Speed and pedal" : "Speed"}: ${tripName(shown.trip)}`;
  find("#trip p").textContent = notes.join(" ");
  for (const row of find("#trips tbody").rows) row.ariaCurrent = row.id === `row-${shown.trip.number}` ? "true" : null;
}

async function route() {
  const fleet = find("#fleet");
  const [, driver, trip] = (location.hash.match(/^#driver-(\d+)(?:\/trip-(\d+))?$/) ?? []).map(Number);
  if (fleet && !fleet.hidden) shown.fleetScrollY = scrollY;
  const number = fleet ? find(`#page-${driver}`) && driver : 1;
  if (number && number !== shown.number) await showDriver(number);
  if (number) showTrip(trip);
  find("#driver").hidden = !number;
  document.title = find(number ? "#driver h1" : "#fleet h1").textContent; // which names a printed PDF
  if (fleet) fleet.hidden = find("#quality").hidden = Boolean(number);
  if (trip) find("#trip")?.scrollIntoView({ block: "nearest" });
  else if (location.hash !== "#quality") scrollTo(0, driver ? 0 : shown.fleetScrollY);
  await drawCharts();
  document.body.dataset.shown = location.hash;
}

(async () => {
  document.head.append(element("script", { text: await unpack(find("#plotly").textContent) }));
  let routed = route();
  addEventListener("hashchange", () => (routed = routed.then(route, route)));
})();
