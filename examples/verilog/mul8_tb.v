// Checks mul8 against a file from `approxnn lut vectors`, of single products or of dot products:
//   vvp mul8_tb.vvp +vectors=FILE [+length=TERMS]
module mul8_tb;
  localparam LATENCY = 2;
  reg clk = 0;
  reg [7:0] a, b;
  wire [15:0] p;
  mul8 circuit (.clk(clk), .rst_n(1'b1), .en(1'b1), .a(a), .b(b), .p(p));

  reg [8*256-1:0] path, header;
  reg [31:0] sum, expected;
  integer file, length, term, count = 0;

  initial begin
    if (!$value$plusargs("vectors=%s", path)) $fatal(1, "give +vectors=FILE");
    if (!$value$plusargs("length=%d", length)) length = 1;
    file = $fopen(path, "r");
    if (file == 0) $fatal(1, "cannot open %0s", path);
    if ($fgets(header, file) == 0) $fatal(1, "%0s is empty", path);

    while (!$feof(file)) begin
      sum = 0;
      for (term = 0; term < length; term = term + 1) begin
        if ($fscanf(file, "%h %h", a, b) != 2) $fatal(1, "vector %0d lacks an operand", count);
        repeat (2 * LATENCY) #1 clk = !clk;
        #1 sum = sum + p;
      end
      if ($fscanf(file, "%h\n", expected) != 1) $fatal(1, "vector %0d lacks its result", count);
      if (sum !== expected) $fatal(1, "vector %0d gives %0d, not %0d", count, sum, expected);
      count = count + 1;
    end
    $display("PASS: %0d vectors", count);
    $finish;
  end
endmodule
