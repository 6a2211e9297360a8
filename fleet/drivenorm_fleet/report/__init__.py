"""The report: one HTML file that needs no network.

Jinja writes every sentence and table. Plotly, taken from its Python package, draws the charts in
the browser when a page is opened, so that a chart costs only its data.
"""
