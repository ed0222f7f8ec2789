// Plays vectors.hex, or +vectors=FILE, on the core's AXI4-Lite slave. It prints PASS, or stops at
// the first mismatch. A line has an action (one digit), an offset (five digits) and a word (eight).
module testbench;
  localparam MOST_STEPS = @MOST_STEPS@;
  localparam WRITE = 0;  // Write the word.
  localparam EXPECT = 1;  // Read, and compare with the word.
  localparam WAIT = 2;  // Read until the word's bits are clear.
  localparam STOP = 3;
  localparam MOST_CYCLES = @MOST_CYCLES@;  // For one step.

  reg clock = 0, reset_n = 0;
  always #5 clock = !clock;

  reg [18:0] address = 0;
  reg [31:0] write_data = 0, read_data = 0;
  reg awvalid = 0, wvalid = 0, arvalid = 0;
  wire awready, wready, bvalid, arready, rvalid;
  wire [31:0] rdata;

  // Single jobs go through the slave alone, so the master's inputs are tied off.
  @TOP@ core (
      .aclk(clock), .aresetn(reset_n), .irq(),
      .s_axi_awaddr(address), .s_axi_awvalid(awvalid), .s_axi_awready(awready),
      .s_axi_wdata(write_data), .s_axi_wstrb(4'hF), .s_axi_wvalid(wvalid), .s_axi_wready(wready),
      .s_axi_bresp(), .s_axi_bvalid(bvalid), .s_axi_bready(1'b1),
      .s_axi_araddr(address), .s_axi_arvalid(arvalid), .s_axi_arready(arready),
      .s_axi_rdata(rdata), .s_axi_rresp(), .s_axi_rvalid(rvalid), .s_axi_rready(1'b1),
      .m_axi_awready(1'b0), .m_axi_wready(1'b0), .m_axi_arready(1'b0),
      .m_axi_bid(1'b0), .m_axi_bresp(2'b0), .m_axi_bvalid(1'b0),
      .m_axi_rid(1'b0), .m_axi_rdata(32'b0), .m_axi_rresp(2'b0), .m_axi_rlast(1'b0),
      .m_axi_rvalid(1'b0)
  );

  reg [55:0] steps[0:MOST_STEPS-1];
  reg [8*256-1:0] file;
  reg [3:0] action;
  reg [19:0] offset;
  reg [31:0] word;
  reg answered;
  integer step = 0, cycles = 0;

  // One access. It ends at the edge that takes its answer.
  task transfer(input writes);
    begin
      address <= offset[18:0];
      write_data <= word;
      {awvalid, wvalid, arvalid} <= {writes, writes, !writes};
      answered = 0;
      while (answered !== 1) begin
        @(posedge clock);
        if (awready) awvalid <= 0;
        if (wready) wvalid <= 0;
        if (arready) arvalid <= 0;
        answered = writes ? bvalid : rvalid;
        read_data = rdata;
        cycles = cycles + 1;
        if (cycles > MOST_CYCLES) $fatal(1, "FAIL: step %0d timed out", step);
      end
    end
  endtask

  initial begin
    if (!$value$plusargs("vectors=%s", file)) file = "vectors.hex";
    $readmemh(file, steps);
    repeat (16) @(posedge clock);
    reset_n <= 1;
    @(posedge clock);
    for (step = 0; steps[step][55:52] !== STOP; step = step + 1) begin
      {action, offset, word} = steps[step];
      if (^steps[step] === 1'bx) $fatal(1, "FAIL: the vectors lack step %0d", step);
      cycles = 0;
      transfer(action == WRITE);
      while (action == WAIT && (read_data & word) !== 0) transfer(0);
      if (action == EXPECT && read_data !== word)
        $fatal(1, "FAIL: step %0d read %h at %h, and not %h", step, read_data, offset, word);
    end
    $display("PASS: %0d steps", step);
    $finish;
  end
endmodule
