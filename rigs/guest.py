"""A QEMU guest: Debian's kernel, two emulated Kvaser PCI cards on one bus, and a read-only root.

It sees this machine's Python and the project read-only, and has no network.
"""

import json
import os
import shutil
import subprocess
import sys
import threading
from contextlib import contextmanager
from pathlib import Path

from debian import kernel_package, unpack

_MODULES = "virtio_pci virtio_blk 9pnet_virtio 9p crc32c_generic ext4 can can-raw vcan kvaser_pci"
_SCRIPT = Path(__file__).with_name("in_guest.py")
_MAX_BOOT_S = 1800
_WARM_UP = """
from drivenorm import load_model
from drivenorm.live.config import Settings
from drivenorm.live.recorder import warm_up
warm_up(Settings(vehicle="demo").plan(), load_model())
"""
_INIT = """#!/busybox sh
/busybox mkdir -p /tools /proc /sys /dev /run /data /etc
/busybox --install -s /tools
export PATH={path}:/usr/sbin:/usr/bin:/tools
mount -t proc proc /proc; mount -t sysfs sys /sys; mount -t devtmpfs dev /dev
mount -t tmpfs run /run
for module in /modules/*; do insmod $module; done
{mounts}
/tools/mount /dev/vda /data
/tools/mount -o remount,ro /
export NUMBA_CACHE_DIR=/data/cache NUMBA_CPU_NAME=generic PYTHONPATH='{python_path}'
{python} {script} $scenario
/tools/poweroff -f
"""


class Guest:
    def __init__(self, work):
        self._work = work
        self.console = work / "console.log"
        debs = unpack(work / "debs", [kernel_package(), "busybox-static"])
        [self._kernel] = debs.glob("boot/vmlinuz-*")
        needed = [Path(__file__).parents[1], "/usr", sys.prefix, sys.base_prefix, *sys.path]
        folders = {Path(folder).resolve() for folder in needed if Path(folder).is_dir()}
        self._shares = sorted(folder for folder in folders if not folders & set(folder.parents))
        self._pack_initramfs(debs)

    def new_disk(self, name, content):
        """A disk with a folder's files, which the guest mounts at /data."""
        path = self._work / f"{name}.ext4"
        command = ["/sbin/mkfs.ext4", "-qF", "-m0", "-d", content, path, "64M"]
        subprocess.run(command, check=True, capture_output=True)
        return path

    def compiled_kernels(self):
        """Return a folder with a numba cache for the guest, which would take minutes over it."""
        cache = {"NUMBA_CACHE_DIR": self._work / "compiled/cache", "NUMBA_CPU_NAME": "generic"}
        subprocess.run([sys.executable, "-c", _WARM_UP], env=os.environ | cache, check=True)
        return self._work / "compiled"

    @contextmanager
    def boot(self, scenario, disk):
        """Yield what the guest reports, as it does. Leaving the block cuts its power."""
        command = "qemu-system-x86_64 -accel tcg -cpu Nehalem -m 1024 -nic none -display none"
        command += " -no-reboot -serial stdio -monitor none -object can-bus,id=bus"
        command += 2 * " -device kvaser_pci,canbus=bus"
        command = [*command.split(), "-kernel", self._kernel, "-initrd", self._work / "initramfs"]
        command += ["-append", f"console=ttyS0 quiet panic=-1 mitigations=off scenario={scenario}"]
        command += ["-drive", f"file={disk},format=raw,if=virtio"]
        for at, folder in enumerate(self._shares):
            share = f"local,path={folder},mount_tag=s{at},security_model=none,readonly=on"
            command += ["-virtfs", f"{share},multidevs=remap"]
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE}
        with subprocess.Popen(command, **pipes) as qemu, self.console.open("ab", 0) as console:
            self.cut_power = qemu.kill
            limit = threading.Timer(_MAX_BOOT_S, qemu.kill)
            limit.start()
            try:
                yield _reports(qemu.stdout, console)
            finally:
                limit.cancel()
                qemu.kill()

    def _pack_initramfs(self, debs):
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
        for name in ("bin", "lib", "lib64", "sbin"):
            (root / name).symlink_to(f"usr/{name}")
        options = "-t 9p -o ro,trans=virtio,cache=loose,msize=512000"
        (root / "init").write_text(
            _INIT.format(
                path=Path(sys.executable).parent,
                mounts="\n".join(
                    f"/tools/mkdir -p '{folder}'; /tools/mount {options} s{at} '{folder}'"
                    for at, folder in enumerate(self._shares)
                ),
                python=sys.executable,
                python_path=":".join(sys.path),
                script=_SCRIPT.resolve(),
            )
        )
        (root / "init").chmod(0o755)
        names = "\n".join(str(path.relative_to(root)) for path in sorted(root.rglob("*")))
        archive = [busybox, "cpio", "-o", "-H", "newc", "-F", self._work / "initramfs"]
        subprocess.run(archive, input=names.encode(), cwd=root, check=True, capture_output=True)


def _in_load_order(modules):
    needs = dict(line.split(":") for line in (modules / "modules.dep").read_text().splitlines())
    order = {}

    def add(module):
        for needed in needs[module].split():
            add(needed)
        order[module] = None

    for name in _MODULES.split():
        for module in needs:
            if Path(module).name.partition(".")[0] == name:
                add(module)
    return list(order)


def _reports(lines, console):
    for line in lines:
        console.write(line)
        if line.startswith(b"@") and line.endswith(b"}\r\n"):
            yield json.loads(line[1:])
