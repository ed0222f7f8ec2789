"""Stands in for XRT: `xclbinutil`, the `pyxrt` of PYNQ 3.1 and 4, and the C library of PYNQ 3.0."""

import ctypes
import json
import subprocess
from pathlib import Path
from types import SimpleNamespace
from unittest import mock

from pynq._3rdparty import xclbin

from overlay.virtual.memory import Allocation


def xclbinutil(command, cwd, **options):
    """In place of `subprocess.run`: a container with the two sections that PYNQ asks for."""
    assert command[0] == "xclbinutil"
    banks = json.loads(Path(cwd, "mem.json").read_text())["mem_topology"]["m_mem_data"]
    topology = len(banks).to_bytes(xclbin.mem_topology.m_mem_data.offset, "little")
    for bank in banks:
        entry = xclbin.mem_data(m_type=1, m_used=bank["m_used"], m_tag=bank["m_tag"].encode())
        entry.m_size, entry.m_base_address = bank["m_sizeKB"], bank["m_base_address"]
        topology += bytes(entry)
    sections = {
        xclbin.AXLF_SECTION_KIND.EMBEDDED_METADATA: Path(cwd, "metadata.xml").read_bytes(),
        xclbin.AXLF_SECTION_KIND.MEM_TOPOLOGY: topology,
    }
    header = xclbin.axlf(m_magic=b"xclbin2")
    header.m_header.m_numSections = len(sections)
    head, body = bytes(header)[: xclbin.axlf.m_sections.offset], b""
    start = len(head) + len(sections) * ctypes.sizeof(xclbin.axlf_section_header)
    for kind, data in sections.items():
        head += bytes(xclbin.axlf_section_header(kind, b"", start + len(body), len(data)))
        body += data
    Path(cwd, "t.xclbin").write_bytes(head + body)
    return subprocess.CompletedProcess(command, 0)


def pyxrt(simulator):
    """The module. Its buffers lie in the memory of whatever `simulator()` gives."""

    class BufferObject(Allocation):
        flags = SimpleNamespace(normal=0, cacheable=1)

        def __init__(self, device, size, flags, bank):
            super().__init__(simulator(), size)
            physical = self.address
            self.address, self.size = lambda: physical, lambda: size

        def map(self):
            return memoryview(self.cached)

        def sync(self, direction):
            getattr(self, direction)(0, self.size())

    directions = SimpleNamespace(
        XCL_BO_SYNC_BO_TO_DEVICE="flush", XCL_BO_SYNC_BO_FROM_DEVICE="invalidate"
    )
    device = SimpleNamespace(get_info=lambda field: "edge", load_xclbin=lambda path: None)
    return SimpleNamespace(
        bo=BufferObject,
        xclBOSyncDirection=directions,
        xrt_info_device=mock.Mock(),
        device=lambda index: device,
    )


def c_functions(xrt, simulator):
    """Replacements for the functions of the module `xrt`, by name."""
    buffers = []

    def allocate(device, size, kind, bank):
        buffers.append(Allocation(simulator(), size))
        return len(buffers) - 1

    def describe(device, handle, properties):
        properties.size, properties.paddr = buffers[handle].cached.size, buffers[handle].address

    def sync(device, handle, direction, size, offset):
        outwards = direction == xrt.xclBOSyncDirection.XCL_BO_SYNC_BO_TO_DEVICE
        (buffers[handle].flush if outwards else buffers[handle].invalidate)(offset, size)
        return 0

    succeeding = ("xclGetDeviceInfo2", "xclLockDevice", "xclUnlockDevice", "xclLoadXclBin")
    return {
        **dict.fromkeys(succeeding, lambda *arguments: 0),
        "xclOpen": lambda *arguments: 1,
        "xclAllocBO": allocate,
        "xclMapBO": lambda device, handle, write: buffers[handle].cached.ctypes.data,
        "xclGetBOProperties": describe,
        "xclSyncBO": sync,
        "xclFreeBO": lambda device, handle: buffers[handle].free(),
    }
