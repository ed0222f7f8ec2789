// Behaviour for RAMB18E1 and RAMB36E1, whose Yosys models have only timing.
//
// It covers what Yosys uses for this design: one clock, no output register, no cascade, contents
// that start at zero. A netlist that asks for more fails to elaborate, or stops the simulation.

// An address counts data bits, and each data byte has a parity bit. Ports have eight byte lanes.
module block_ram #(
    parameter ADDRESS_BITS = 15,
    parameter READ_WIDTH_A = 0, READ_WIDTH_B = 0, WRITE_WIDTH_A = 0, WRITE_WIDTH_B = 0,
    parameter WRITE_MODE_A = "", WRITE_MODE_B = "",
    parameter [71:0] INIT_A = 0, INIT_B = 0, SRVAL_A = 0, SRVAL_B = 0
) (
    input clock, enable_a, enable_b, reset_a, reset_b,
    input [ADDRESS_BITS-1:0] address_a, address_b,
    input [7:0] lanes_a, lanes_b,
    input [71:0] in_a, in_b,  // parity above data
    output reg [71:0] out_a = INIT_A, out_b = INIT_B
);
  reg [71:0] rows[0:(1 << ADDRESS_BITS - 6) - 1];
  integer index;
  initial for (index = 0; index < 1 << ADDRESS_BITS - 6; index = index + 1) rows[index] = 0;

  function integer data_bits(input integer width);
    data_bits = width < 9 ? width : width / 9 * 8;
  endfunction

  function [5:0] first_bit(input integer width, input [5:0] address);
    first_bit = address & -data_bits(width);
  endfunction

  // The bits of a row that a port covers, in the lanes that are set.
  function [71:0] covered(input integer width, input [5:0] address, input [7:0] lanes);
    integer lane;
    reg [63:0] bytes;
    begin
      for (lane = 0; lane < 8; lane = lane + 1) bytes[8*lane+:8] = {8{lanes[lane]}};
      covered = place(width, address, {lanes, bytes});
    end
  endfunction

  function [71:0] lowest(input integer width);
    lowest = {~(8'hff << width / 9), ~(~64'b0 << data_bits(width))};
  endfunction

  function [71:0] place(input integer width, input [5:0] address, input [71:0] word);
    reg [71:0] kept;
    begin
      kept = word & lowest(width);
      place[63:0] = kept[63:0] << first_bit(width, address);
      place[71:64] = kept[71:64] << first_bit(width, address) / 8;
    end
  endfunction

  function [71:0] pick(input integer width, input [5:0] address, input [71:0] row);
    pick = {row[71:64] >> first_bit(width, address) / 8, row[63:0] >> first_bit(width, address)}
        & lowest(width);
  endfunction

  wire [ADDRESS_BITS-7:0] row_a = address_a >> 6, row_b = address_b >> 6;
  wire [71:0] written_a = covered(WRITE_WIDTH_A, address_a, enable_a ? lanes_a : 0);
  wire [71:0] written_b = covered(WRITE_WIDTH_B, address_b, enable_b ? lanes_b : 0);

  // Bits that the other port is writing may be undefined, by the mode that a tool picks. They
  // come out inverted here in every mode, so that a design which relies on them goes wrong.
  wire [71:0] spoilt_a = row_a == row_b ? written_b : 0;
  wire [71:0] spoilt_b = row_a == row_b ? written_a : 0;

  reg [71:0] old_a, old_b, new_a, new_b;
  always @(posedge clock) begin
    old_a = rows[row_a];
    old_b = rows[row_b];
    new_a = old_a & ~written_a | place(WRITE_WIDTH_A, address_a, in_a) & written_a;
    rows[row_a] = new_a;
    new_b = rows[row_b] & ~written_b | place(WRITE_WIDTH_B, address_b, in_b) & written_b;
    rows[row_b] = new_b;

    if (enable_a && reset_a) out_a <= SRVAL_A;
    else if (enable_a && !(written_a && WRITE_MODE_A == "NO_CHANGE"))
      out_a <= pick(READ_WIDTH_A, address_a,
                    (WRITE_MODE_A == "WRITE_FIRST" ? new_a : old_a) ^ spoilt_a);
    if (enable_b && reset_b) out_b <= SRVAL_B;
    else if (enable_b && !(written_b && WRITE_MODE_B == "NO_CHANGE"))
      out_b <= pick(READ_WIDTH_B, address_b,
                    (WRITE_MODE_B == "WRITE_FIRST" ? new_b : old_b) ^ spoilt_b);
  end
endmodule

// The two primitives differ only in size. In SDP mode A reads and B writes, each on both ports' pins.
`define PRIMITIVE(NAME, BYTES, ADDRESS_PINS, ROW_BITS) \
module NAME #( \
    parameter DOA_REG = 0, DOB_REG = 0, RAM_EXTENSION_A = "NONE", RAM_EXTENSION_B = "NONE", \
    parameter RAM_MODE = "TDP", WRITE_MODE_A = "WRITE_FIRST", WRITE_MODE_B = "WRITE_FIRST", \
    parameter READ_WIDTH_A = 0, READ_WIDTH_B = 0, WRITE_WIDTH_A = 0, WRITE_WIDTH_B = 0, \
    parameter [9*BYTES-1:0] INIT_A = 0, INIT_B = 0, SRVAL_A = 0, SRVAL_B = 0 \
) ( \
    input CLKARDCLK, CLKBWRCLK, ENARDEN, ENBWREN, RSTRAMARSTRAM, RSTRAMB, \
    input REGCEAREGCE, REGCEB, RSTREGARSTREG, RSTREGB, \
    input [ADDRESS_PINS-1:0] ADDRARDADDR, ADDRBWRADDR, \
    input [8*BYTES-1:0] DIADI, DIBDI, \
    input [BYTES-1:0] DIPADIP, DIPBDIP, WEA, \
    input [2*BYTES-1:0] WEBWE, \
    output [8*BYTES-1:0] DOADO, DOBDO, \
    output [BYTES-1:0] DOPADOP, DOPBDOP \
); \
  localparam SIMPLE = RAM_MODE == "SDP"; \
  function [71:0] joined(input [9*BYTES-1:0] low, high); \
    begin \
      joined[63:0] = {high[8*BYTES-1:0], low[8*BYTES-1:0]}; \
      joined[71:64] = {high[8*BYTES+:BYTES], low[8*BYTES+:BYTES]}; \
    end \
  endfunction \
  wire [9*BYTES-1:0] in_a = {DIPADIP, DIADI}, in_b = {DIPBDIP, DIBDI}; \
  wire [71:0] out_a, out_b; \
  assign {DOPADOP, DOADO} = {out_a[64+:BYTES], out_a[0+:8*BYTES]}; \
  assign {DOPBDOP, DOBDO} = SIMPLE ? {out_a[64+BYTES+:BYTES], out_a[8*BYTES+:8*BYTES]} \
                                   : {out_b[64+:BYTES], out_b[0+:8*BYTES]}; \
  block_ram #( \
      ROW_BITS + 6, READ_WIDTH_A, READ_WIDTH_B, WRITE_WIDTH_A, WRITE_WIDTH_B, \
      WRITE_MODE_A, WRITE_MODE_B, \
      joined(INIT_A, INIT_B), joined(INIT_B, 0), joined(SRVAL_A, SRVAL_B), joined(SRVAL_B, 0) \
  ) ram ( \
      CLKARDCLK, ENARDEN, ENBWREN, RSTRAMARSTRAM, RSTRAMB, ADDRARDADDR, ADDRBWRADDR, \
      WEA, WEBWE, joined(in_a, 0), SIMPLE ? joined(in_a, in_b) : joined(in_b, 0), out_a, out_b \
  ); \
  initial if (DOA_REG || DOB_REG || RAM_EXTENSION_A != "NONE") $stop; \
endmodule

`PRIMITIVE(RAMB18E1, 2, 14, 8)
`PRIMITIVE(RAMB36E1, 4, 16, 9)
