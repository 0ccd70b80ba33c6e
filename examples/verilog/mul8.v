// An unsigned 8x8 multiplier in two stages, which leaves out its lowest columns of partial products.
module mul8 #(
    parameter DROPPED = 6
) (
    input             clk,
    input             rst_n,
    input             en,
    input      [ 7:0] a,
    input      [ 7:0] b,
    output reg [15:0] p
);
  localparam [15:0] KEPT = 16'hffff << DROPPED;

  wire [15:0] row[0:7];
  genvar i;
  for (i = 0; i < 8; i = i + 1) assign row[i] = {16{a[i]}} & {8'b0, b} << i & KEPT;

  reg [15:0] low, high;
  always @(posedge clk or negedge rst_n)
    if (!rst_n) {low, high, p} <= 0;
    else if (en) begin
      low <= row[0] + row[1] + row[2] + row[3];
      high <= row[4] + row[5] + row[6] + row[7];
      p <= low + high;
    end
endmodule
