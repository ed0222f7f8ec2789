"""Writes the `.hwh` file, from which PYNQ learns a design's addresses, clocks and interrupts."""

from xml.etree import ElementTree
from xml.etree.ElementTree import Element, SubElement

from overlay.design import Cell, Design


def hwh(design: Design) -> str:
    """The file's text."""
    root = Element("EDKSYSTEM", EDWVERSION="1.2")
    SubElement(root, "SYSTEMINFO", ARCH=design.family.architecture, NAME=design.name)
    SubElement(root, "EXTERNALPORTS")
    modules = SubElement(root, "MODULES")
    for cell in design.cells:
        module = SubElement(
            modules,
            "MODULE",
            INSTANCE=cell.name,
            FULLNAME=f"/{cell.name}",
            MODTYPE=cell.vlnv.split(":")[2],
            VLNV=cell.vlnv,
        )
        settings = dict(cell.settings)
        if cell.name == design.family.ps:
            module.set("IS_PL", "FALSE")
            settings |= {**design.family.derived_settings, **_clock_settings(design)}
        parameters = SubElement(module, "PARAMETERS")
        for name, value in settings.items():
            SubElement(parameters, "PARAMETER", NAME=name, VALUE=value)
        _add_ports(SubElement(module, "PORTS"), cell, design)
        _add_interfaces(SubElement(module, "BUSINTERFACES"), cell, design)
        _add_address_map(SubElement(module, "MEMORYMAP"), cell, design)
    ElementTree.indent(root)
    return ElementTree.tostring(root, encoding="utf-8", xml_declaration=True).decode() + "\n"


def _clock_settings(design: Design) -> dict[str, str]:
    """PYNQ reads all four clocks. For one that is enabled, 3 takes its divisors and 4 its MHz."""
    family = design.family
    source, io_pll = family.clock_source
    settings = {family.actual_mhz.format(0): f"{design.clock_mhz:.6f}"}
    for clock in range(4):
        settings[family.clock_enable.format(clock)] = str(int(clock == 0))
        settings[source.format(clock)] = io_pll
        for name, divisor in zip(family.clock_divisors, design.divisors, strict=True):
            settings[name.format(clock)] = str(divisor if clock == 0 else 1)
    return settings


def _add_ports(ports: Element, cell: Cell, design: Design) -> None:
    for driver, loads in design.nets.items():
        ends = [(driver, "O", loads), *((load, "I", (driver,)) for load in loads)]
        for pin, direction, peers in ends:
            owner, name = pin.split("/")
            if owner != cell.name:
                continue
            port = SubElement(ports, "PORT", NAME=name, DIR=direction)
            if driver == design.clock_source:
                port.set("SIGIS", "clk")
                port.set("CLKFREQUENCY", str(round(design.clock_mhz * 1e6)))
            connections = SubElement(port, "CONNECTIONS")
            for peer in peers:
                instance, peer_port = peer.split("/")
                SubElement(connections, "CONNECTION", INSTANCE=instance, PORT=peer_port)


def _add_interfaces(interfaces: Element, cell: Cell, design: Design) -> None:
    for link in design.links:
        for end, role in zip(link, ("MASTER", "SLAVE"), strict=True):
            owner, name = end.split("/")
            if owner == cell.name:
                SubElement(
                    interfaces,
                    "BUSINTERFACE",
                    NAME=name,
                    TYPE=role,
                    VLNV="xilinx.com:interface:aximm:1.0",
                )


def _add_address_map(address_map: Element, cell: Cell, design: Design) -> None:
    for segment in design.segments:
        owner, master = segment.master.split("/")
        instance, slave = segment.slave.split("/")
        if owner == cell.name:
            SubElement(
                address_map,
                "MEMRANGE",
                INSTANCE=instance,
                ADDRESSBLOCK=segment.block.rpartition("/")[2],
                BASEVALUE=f"0x{segment.address:08X}",
                HIGHVALUE=f"0x{segment.address + segment.size - 1:08X}",
                MEMTYPE="MEMORY" if segment.is_memory else "REGISTER",
                MASTERBUSINTERFACE=master,
                SLAVEBUSINTERFACE=slave,
            )
