"""From a core to Verilog, a simulator, a synthesis report or a PYNQ overlay."""
