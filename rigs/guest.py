"""A QEMU guest: Debian's kernel, two emulated Kvaser PCI cards on one bus, and a read-only root.

It has no network. Booting and importing take the emulator most of a minute, so it does that once,
before it has mounted a disk. Each start after a power cut goes on from that saved state.
"""

import json
import os
import shutil
import socket
import subprocess
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, TypeAlias

from debian import kernel_package, unpack
from system import install_system

Report: TypeAlias = dict[str, Any]  # one line of JSON from the guest

_MODULES = "virtio_pci virtio_blk crc32c_generic ext4 can can-raw vcan kvaser_pci"
_SCRIPT = Path(__file__).with_name("in_guest.py")
_MAX_RUN_S = 1800
_QEMU = (
    "qemu-system-x86_64 -accel tcg -cpu Nehalem -m 1024 -nic none -display none -no-reboot"
    " -global migration.store-global-state=off"  # or it would resume as it was saved: stopped
    " -serial stdio -object can-bus,id=bus" + 2 * " -device kvaser_pci,canbus=bus"
)
_INIT = """#!/busybox sh
/busybox mkdir -p /tools /proc /sys /dev /run /data '{system}'
/busybox --install -s /tools
export PATH=/bin:/tools {environment} NUMBA_CACHE_DIR=/run/kernels
mount -t proc proc /proc; mount -t sysfs sys /sys; mount -t devtmpfs dev /dev
mount -t tmpfs run /run
for module in /modules/*; do insmod $module; done
mount -o ro /dev/vda '{system}'
cp -r '{system}/kernels' /run
/tools/mount -o remount,ro /
'{python}' /in_guest.py 2>&1 > /dev/console | cat  # in a terminal, the logger would draw its view
/tools/poweroff -f
"""


class Guest:
    def __init__(self, work: Path) -> None:
        self._work, self._state = work, work / "booted.state"
        self.console = work / "console.log"
        debs = unpack(work / "debs", [kernel_package(), "busybox-static"])
        [self._kernel] = debs.glob("boot/vmlinuz-*")
        self.console.write_bytes(b"")
        self._pack_initramfs(debs, self._build_system(work / "system"))
        self._boot_and_save()

    def new_disk(self, name: str, content: str | Path | None = None, size: str = "64M") -> Path:
        path = self._work / f"{name}.ext4"
        path.unlink(missing_ok=True)
        command = ["/sbin/mkfs.ext4", "-qF", "-m0", *(["-d", content] if content else [])]
        subprocess.run([*command, path, size], check=True, capture_output=True)
        return path

    @contextmanager
    def start(self, disk: Path, *scenario: object) -> Iterator[Iterator[Report]]:
        """Yield what the guest reports, as it does. Leaving the block cuts its power."""
        with self._running(disk, "-monitor", "none", "-incoming", "exec:cat booted.state") as qemu:
            reports = self._reports(qemu)
            self._await_prompt(reports)
            qemu.stdin.write(f"{json.dumps([time.time(), *scenario])}\n".encode())
            qemu.stdin.flush()
            self.cut_power = qemu.kill
            yield (report for report in reports if "waiting" not in report)

    def _boot_and_save(self) -> None:
        monitor_option = "-monitor", "unix:monitor,server=on,wait=off"
        with (
            self._running(self.new_disk("unused"), *monitor_option) as qemu,
            socket.socket(socket.AF_UNIX) as monitor,
        ):
            self._await_prompt(reports := self._reports(qemu))
            monitor.connect(str(self._work / "monitor"))
            monitor.sendall(b'stop\nmigrate "exec:cat > booted.state"\nquit\n')
            with suppress(ConnectionResetError):
                monitor.makefile("rb").read()
            list(reports)

    def _await_prompt(self, reports: Iterator[Report]) -> None:
        if not next(reports, None):
            raise SystemExit(f"the guest did not start; see {self.console}")

    @contextmanager
    def _running(self, disk: Path, *options: str) -> Iterator[subprocess.Popen[bytes]]:
        command = [*_QEMU.split(), *options, "-kernel", self._kernel, "-initrd", "initramfs"]
        command += ["-append", "console=ttyS0 quiet panic=-1 mitigations=off"]
        command += ["-drive", "file=system.ext4,format=raw,if=virtio,readonly=on"]
        command += ["-drive", f"file={disk.name},format=raw,if=virtio"]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        with subprocess.Popen(command, cwd=self._work, **pipes) as qemu:
            limit = threading.Timer(_MAX_RUN_S, qemu.kill)
            limit.start()
            try:
                yield qemu
            finally:
                limit.cancel()
                qemu.kill()

    def _reports(self, qemu: subprocess.Popen[bytes]) -> Iterator[Report]:
        with self.console.open("ab", 0) as console:
            for line in qemu.stdout:
                console.write(line)
                if line.startswith(b"@") and line.endswith(b"}\r\n"):
                    yield json.loads(line[1:])

    def _build_system(self, system: Path) -> str:
        """Write the guest's read-only disk, and return the script that starts Python from it."""
        python, environment = install_system(system, "amd64", ["iproute2"])
        environment["NUMBA_CPU_NAME"] = "generic"
        # Compiled here, for any x86-64. numba compares a source's time, and the disk keeps seconds.
        for source in system.glob("site/drivenorm/**/*.py"):
            os.utime(source, (0, 0))
        shutil.rmtree(system / "kernels", ignore_errors=True)
        compiling = environment | {"NUMBA_CACHE_DIR": system / "kernels"}
        subprocess.run([python, _SCRIPT, "--load-only"], env=compiling, check=True)
        self.new_disk("system", system, "1G")
        exported = " ".join(f"{name}='{value}'" for name, value in environment.items())
        return _INIT.format(system=system, python=python, environment=exported)

    def _pack_initramfs(self, debs: Path, init: str) -> None:
        root = self._work / "root"
        shutil.rmtree(root, ignore_errors=True)
        root.mkdir()
        busybox = shutil.copy(next(debs.glob("**/bin/busybox")), root)
        [modules] = debs.glob("**/lib/modules/*")
        base = modules.parents[2]
        subprocess.run([busybox, "depmod", "-b", base, modules.name], check=True)
        (root / "modules").mkdir()
        for at, module in enumerate(_in_load_order(modules)):
            shutil.copy(modules / module, root / "modules" / f"{at:02}-{Path(module).name}")
        system = self._work / "system"
        for name in ("bin", "etc", "lib", "lib64", "usr"):  # which newer Debians keep in /usr
            (root / name).symlink_to(system / name if (system / name).exists() else f"usr/{name}")
        shutil.copy(_SCRIPT, root)
        (root / "init").write_text(init)
        (root / "init").chmod(0o755)
        paths = *root.iterdir(), *root.glob("modules/*")
        names = "\n".join(str(path.relative_to(root)) for path in paths)
        archive = [busybox, "cpio", "-o", "-H", "newc", "-F", self._work / "initramfs"]
        subprocess.run(archive, input=names.encode(), cwd=root, check=True, capture_output=True)


def _in_load_order(modules: Path) -> list[str]:
    needs = dict(line.split(":") for line in (modules / "modules.dep").read_text().splitlines())
    order = {}

    def add(module: str) -> None:
        for needed in needs[module].split():
            add(needed)
        order[module] = None

    for name in _MODULES.split():
        for module in needs:
            if Path(module).name.partition(".")[0] == name:
                add(module)
    return list(order)
