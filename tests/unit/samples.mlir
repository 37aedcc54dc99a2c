// One or more samples of every op. Each is compiled in f64 and in f32 and compared with the
// interpreter, and its compiled gradients are compared with finite differences. Floats are drawn
// from [-1, 1), or from [0.5, 2.5) where the function is marked `positive`.

func.func @add(%a: tensor<37xf64>, %b: tensor<37xf64>) -> tensor<37xf64> {
  %y = ingot.add %a, %b : tensor<37xf64>
  return %y : tensor<37xf64>
}

func.func @sub(%a: tensor<37xf64>, %b: tensor<37xf64>) -> tensor<37xf64> {
  %y = ingot.sub %a, %b : tensor<37xf64>
  return %y : tensor<37xf64>
}

func.func @mul(%a: tensor<37xf64>, %b: tensor<37xf64>) -> tensor<37xf64> {
  %y = ingot.mul %a, %b : tensor<37xf64>
  return %y : tensor<37xf64>
}

func.func @div(%a: tensor<37xf64>, %b: tensor<37xf64>) -> tensor<37xf64> attributes {positive} {
  %y = ingot.div %a, %b : tensor<37xf64>
  return %y : tensor<37xf64>
}

func.func @mod(%a: tensor<37xf64>, %b: tensor<37xf64>) -> tensor<37xf64> attributes {positive} {
  %y = ingot.mod %a, %b : tensor<37xf64>
  return %y : tensor<37xf64>
}

func.func @max(%a: tensor<37xf64>, %b: tensor<37xf64>) -> tensor<37xf64> {
  %y = ingot.max %a, %b : tensor<37xf64>
  return %y : tensor<37xf64>
}

func.func @min(%a: tensor<37xf64>, %b: tensor<37xf64>) -> tensor<37xf64> {
  %y = ingot.min %a, %b : tensor<37xf64>
  return %y : tensor<37xf64>
}

func.func @pow(%a: tensor<37xf64>, %b: tensor<37xf64>) -> tensor<37xf64> attributes {positive} {
  %y = ingot.pow %a, %b : tensor<37xf64>
  return %y : tensor<37xf64>
}

func.func @neg(%x: tensor<37xf64>) -> tensor<37xf64> {
  %y = ingot.neg %x : tensor<37xf64>
  return %y : tensor<37xf64>
}

func.func @abs(%x: tensor<37xf64>) -> tensor<37xf64> {
  %y = ingot.abs %x : tensor<37xf64>
  return %y : tensor<37xf64>
}

func.func @relu(%x: tensor<37xf64>) -> tensor<37xf64> {
  %y = ingot.relu %x : tensor<37xf64>
  return %y : tensor<37xf64>
}

func.func @floor(%x: tensor<37xf64>) -> tensor<37xf64> {
  %y = ingot.floor %x : tensor<37xf64>
  return %y : tensor<37xf64>
}

func.func @sqrt(%x: tensor<37xf64>) -> tensor<37xf64> attributes {positive} {
  %y = ingot.sqrt %x : tensor<37xf64>
  return %y : tensor<37xf64>
}

func.func @exp(%x: tensor<37xf64>) -> tensor<37xf64> {
  %y = ingot.exp %x : tensor<37xf64>
  return %y : tensor<37xf64>
}

func.func @expm1(%x: tensor<37xf64>) -> tensor<37xf64> {
  %y = ingot.expm1 %x : tensor<37xf64>
  return %y : tensor<37xf64>
}

func.func @log(%x: tensor<37xf64>) -> tensor<37xf64> attributes {positive} {
  %y = ingot.log %x : tensor<37xf64>
  return %y : tensor<37xf64>
}

func.func @log1p(%x: tensor<37xf64>) -> tensor<37xf64> attributes {positive} {
  %y = ingot.log1p %x : tensor<37xf64>
  return %y : tensor<37xf64>
}

func.func @sin(%x: tensor<37xf64>) -> tensor<37xf64> {
  %y = ingot.sin %x : tensor<37xf64>
  return %y : tensor<37xf64>
}

func.func @cos(%x: tensor<37xf64>) -> tensor<37xf64> {
  %y = ingot.cos %x : tensor<37xf64>
  return %y : tensor<37xf64>
}

func.func @tanh(%x: tensor<37xf64>) -> tensor<37xf64> {
  %y = ingot.tanh %x : tensor<37xf64>
  return %y : tensor<37xf64>
}

func.func @erf(%x: tensor<37xf64>) -> tensor<37xf64> {
  %y = ingot.erf %x : tensor<37xf64>
  return %y : tensor<37xf64>
}

func.func @gelu(%x: tensor<37xf64>) -> tensor<37xf64> {
  %y = ingot.gelu %x : tensor<37xf64>
  return %y : tensor<37xf64>
}

// The mask is constant where the product is differentiable.
func.func @bits(%x: tensor<37xf64>) -> tensor<37xf64> {
  %i = ingot.iota : tensor<37xi64>
  %five = ingot.constant 5 -> tensor<37xi64>
  %bits = ingot.bit_and %i, %five : (tensor<37xi64>, tensor<37xi64>) -> tensor<37xi64>
  %up = ingot.shift_left %bits, %i : (tensor<37xi64>, tensor<37xi64>) -> tensor<37xi64>
  %down = ingot.shift_right %up, %i : (tensor<37xi64>, tensor<37xi64>) -> tensor<37xi64>
  %mask = ingot.cast %down : (tensor<37xi64>) -> tensor<37xf64>
  %y = ingot.mul %mask, %x : tensor<37xf64>
  return %y : tensor<37xf64>
}

func.func @expect(%x: tensor<37xf64>) -> tensor<37xf64> {
  %holds = ingot.compare eq %x, %x : (tensor<37xf64>, tensor<37xf64>) -> tensor<37xi1>
  %y = ingot.expect %x, %holds {message = "NaN"} : (tensor<37xf64>, tensor<37xi1>) -> tensor<37xf64>
  return %y : tensor<37xf64>
}

func.func @sigmoid(%x: tensor<37xf64>) -> tensor<37xf64> {
  %y = ingot.sigmoid %x : tensor<37xf64>
  return %y : tensor<37xf64>
}

func.func @softplus(%x: tensor<37xf64>) -> tensor<37xf64> {
  %y = ingot.softplus %x : tensor<37xf64>
  return %y : tensor<37xf64>
}

func.func @softsign(%x: tensor<37xf64>) -> tensor<37xf64> {
  %y = ingot.softsign %x : tensor<37xf64>
  return %y : tensor<37xf64>
}

func.func @compare_select(%a: tensor<37xf64>, %b: tensor<37xf64>) -> tensor<37xf64> {
  %c = ingot.compare lt %a, %b : (tensor<37xf64>, tensor<37xf64>) -> tensor<37xi1>
  %y = ingot.select %c, %a, %b : (tensor<37xi1>, tensor<37xf64>, tensor<37xf64>) -> tensor<37xf64>
  return %y : tensor<37xf64>
}

func.func @size(%x: tensor<37xf64>) -> tensor<37xf64> {
  %n = ingot.size {value = array<i64: 3>} : tensor<37xi64>
  %r = ingot.cast %n : (tensor<37xi64>) -> tensor<37xf64>
  %y = ingot.mul %x, %r : tensor<37xf64>
  return %y : tensor<37xf64>
}

func.func @iota_cast_constant(%x: tensor<37xf64>) -> tensor<37xf64> {
  %i = ingot.iota : tensor<37xi64>
  %r = ingot.cast %i : (tensor<37xi64>) -> tensor<37xf64>
  %c = ingot.constant 0.25 : f64 -> tensor<37xf64>
  %s = ingot.mul %r, %c : tensor<37xf64>
  %t = ingot.cast %x : (tensor<37xf64>) -> tensor<37xf64>
  %y = ingot.mul %t, %s : tensor<37xf64>
  return %y : tensor<37xf64>
}

func.func @uniform(%x: tensor<37xf64>, %seed: tensor<1xi64>) -> tensor<37xf64> {
  %u = ingot.uniform %seed {stream = 3} : (tensor<1xi64>) -> tensor<37xf32>
  %w = ingot.cast %u : (tensor<37xf32>) -> tensor<37xf64>
  %y = ingot.mul %x, %w : tensor<37xf64>
  return %y : tensor<37xf64>
}

func.func @reshape(%x: tensor<3x5x9xf64>) -> tensor<9x15xf64> {
  %y = ingot.reshape %x
      : (tensor<3x5x9xf64>) -> tensor<9x15xf64>
  return %y : tensor<9x15xf64>
}

func.func @transpose(%x: tensor<3x5x9xf64>) -> tensor<9x3x5xf64> {
  %y = ingot.transpose %x {order = array<i64: 2, 0, 1>}
      : (tensor<3x5x9xf64>) -> tensor<9x3x5xf64>
  return %y : tensor<9x3x5xf64>
}

func.func @broadcast(%x: tensor<1x5x1xf64>) -> tensor<3x5x9xf64> {
  %y = ingot.broadcast %x
      : (tensor<1x5x1xf64>) -> tensor<3x5x9xf64>
  return %y : tensor<3x5x9xf64>
}

func.func @slice(%x: tensor<3x5x9xf64>) -> tensor<2x2x4xf64> {
  %y = ingot.slice %x {starts = array<i64: 1, 4, 1>, sizes = array<i64: 2, 2, 4>, steps = array<i64: 1, -3, 2>}
      : (tensor<3x5x9xf64>) -> tensor<2x2x4xf64>
  return %y : tensor<2x2x4xf64>
}

func.func @pad(%x: tensor<3x5xf64>) -> tensor<4x12xf64> {
  %y = ingot.pad %x {before = array<i64: 1, 1>, after = array<i64: 0, 2>, between = array<i64: 0, 1>, fill = 0.5}
      : (tensor<3x5xf64>) -> tensor<4x12xf64>
  return %y : tensor<4x12xf64>
}

func.func @concat(%a: tensor<3x11xf64>, %b: tensor<3x1xf64>, %c: tensor<3x20xf64>) -> tensor<3x32xf64> {
  %y = ingot.concat %a, %b, %c {axis = 1}
      : (tensor<3x11xf64>, tensor<3x1xf64>, tensor<3x20xf64>) -> tensor<3x32xf64>
  return %y : tensor<3x32xf64>
}

func.func @windows(%x: tensor<8x9xf64>) -> tensor<3x3x3x2xf64> {
  %y = ingot.windows %x {sizes = array<i64: 3, 2>, strides = array<i64: 2, 3>}
      : (tensor<8x9xf64>) -> tensor<3x3x3x2xf64>
  return %y : tensor<3x3x3x2xf64>
}

func.func @overlap_add(%x: tensor<3x3x3x2xf64>) -> tensor<8x9xf64> {
  %y = ingot.overlap_add %x {strides = array<i64: 2, 3>}
      : (tensor<3x3x3x2xf64>) -> tensor<8x9xf64>
  return %y : tensor<8x9xf64>
}

func.func @sum_rows(%x: tensor<3x70xf64>) -> tensor<3x1xf64> {
  %y = ingot.reduce sum %x {axes = array<i64: 1>}
      : (tensor<3x70xf64>) -> tensor<3x1xf64>
  return %y : tensor<3x1xf64>
}

func.func @sum_columns(%x: tensor<3x5x9xf64>) -> tensor<1x1x9xf64> {
  %y = ingot.reduce sum %x {axes = array<i64: 0, 1>}
      : (tensor<3x5x9xf64>) -> tensor<1x1x9xf64>
  return %y : tensor<1x1x9xf64>
}

func.func @product(%x: tensor<3x5x9xf64>) -> tensor<3x1x9xf64> {
  %y = ingot.reduce product %x {axes = array<i64: 1>}
      : (tensor<3x5x9xf64>) -> tensor<3x1x9xf64>
  return %y : tensor<3x1x9xf64>
}

func.func @reduce_max(%x: tensor<3x5x9xf64>) -> tensor<1x5x1xf64> {
  %y = ingot.reduce max %x {axes = array<i64: 0, 2>}
      : (tensor<3x5x9xf64>) -> tensor<1x5x1xf64>
  return %y : tensor<1x5x1xf64>
}

func.func @reduce_first_min(%x: tensor<3x5x9xf64>) -> tensor<3x1x1xf64> {
  %y = ingot.reduce min %x {axes = array<i64: 1, 2>, first_wins}
      : (tensor<3x5x9xf64>) -> tensor<3x1x1xf64>
  return %y : tensor<3x1x1xf64>
}

func.func @matmul(%a: tensor<7x5xf64>, %b: tensor<5x19xf64>) -> tensor<7x19xf64> {
  %y = ingot.matmul %a, %b
      : (tensor<7x5xf64>, tensor<5x19xf64>) -> tensor<7x19xf64>
  return %y : tensor<7x19xf64>
}

func.func @matmul_lhs(%a: tensor<2x5x7xf64>, %b: tensor<2x5x3xf64>) -> tensor<2x7x3xf64> {
  %y = ingot.matmul %a, %b {transpose_lhs}
      : (tensor<2x5x7xf64>, tensor<2x5x3xf64>) -> tensor<2x7x3xf64>
  return %y : tensor<2x7x3xf64>
}

func.func @matmul_rhs(%a: tensor<1x21xf64>, %b: tensor<4x21xf64>) -> tensor<1x4xf64> {
  %y = ingot.matmul %a, %b {transpose_rhs}
      : (tensor<1x21xf64>, tensor<4x21xf64>) -> tensor<1x4xf64>
  return %y : tensor<1x4xf64>
}

func.func @matmul_both(%a: tensor<5x7xf64>, %b: tensor<3x5xf64>) -> tensor<7x3xf64> {
  %y = ingot.matmul %a, %b {transpose_lhs, transpose_rhs}
      : (tensor<5x7xf64>, tensor<3x5xf64>) -> tensor<7x3xf64>
  return %y : tensor<7x3xf64>
}

func.func @conv(%x: tensor<2x6x5x4xf64>, %w: tensor<3x2x2x6xf64>) -> tensor<2x3x4x6xf64> {
  %y = ingot.conv %x, %w {strides = array<i64: 2, 1>, dilations = array<i64: 1, 2>,
      pad_before = array<i64: 1, 0>, pad_after = array<i64: 1, 1>, groups = 2}
      : (tensor<2x6x5x4xf64>, tensor<3x2x2x6xf64>) -> tensor<2x3x4x6xf64>
  return %y : tensor<2x3x4x6xf64>
}

func.func @conv_transpose(%x: tensor<2x3x4x6xf64>, %w: tensor<3x2x2x6xf64>) -> tensor<2x6x5x4xf64> {
  %y = ingot.conv_transpose %x, %w {strides = array<i64: 2, 1>, dilations = array<i64: 1, 2>,
      pad_before = array<i64: 1, 0>, pad_after = array<i64: 1, 1>, groups = 2}
      : (tensor<2x3x4x6xf64>, tensor<3x2x2x6xf64>) -> tensor<2x6x5x4xf64>
  return %y : tensor<2x6x5x4xf64>
}

func.func @conv_filter(%x: tensor<2x6x5x4xf64>, %f: tensor<2x3x4x6xf64>) -> tensor<3x2x2x6xf64> {
  %y = ingot.conv_filter %x, %f {strides = array<i64: 2, 1>, dilations = array<i64: 1, 2>,
      pad_before = array<i64: 1, 0>, pad_after = array<i64: 1, 1>, groups = 2}
      : (tensor<2x6x5x4xf64>, tensor<2x3x4x6xf64>) -> tensor<3x2x2x6xf64>
  return %y : tensor<3x2x2x6xf64>
}

func.func @conv_1d(%x: tensor<2x9x3xf64>, %w: tensor<3x3x5xf64>) -> tensor<2x9x5xf64> {
  %y = ingot.conv %x, %w {strides = array<i64: 1>, dilations = array<i64: 1>,
      pad_before = array<i64: 1>, pad_after = array<i64: 1>, groups = 1}
      : (tensor<2x9x3xf64>, tensor<3x3x5xf64>) -> tensor<2x9x5xf64>
  return %y : tensor<2x9x5xf64>
}

func.func @conv_3d(%x: tensor<1x3x4x3x2xf64>, %w: tensor<2x2x2x2x3xf64>) -> tensor<1x2x2x4x3xf64> {
  %y = ingot.conv %x, %w {strides = array<i64: 1, 2, 1>, dilations = array<i64: 1, 1, 1>,
      pad_before = array<i64: 0, 0, 1>, pad_after = array<i64: 0, 0, 1>, groups = 1}
      : (tensor<1x3x4x3x2xf64>, tensor<2x2x2x2x3xf64>) -> tensor<1x2x2x4x3xf64>
  return %y : tensor<1x2x2x4x3xf64>
}

func.func @conv_depthwise(%x: tensor<1x4x5x9xf64>, %w: tensor<3x3x1x9xf64>) -> tensor<1x4x5x9xf64> {
  %y = ingot.conv %x, %w {strides = array<i64: 1, 1>, dilations = array<i64: 1, 1>,
      pad_before = array<i64: 1, 1>, pad_after = array<i64: 1, 1>, groups = 9}
      : (tensor<1x4x5x9xf64>, tensor<3x3x1x9xf64>) -> tensor<1x4x5x9xf64>
  return %y : tensor<1x4x5x9xf64>
}

func.func @gather(%x: tensor<2x3x9xf64>, %i: tensor<5xi64>) -> tensor<2x5x9xf64> {
  %y = ingot.gather %x, %i
      : (tensor<2x3x9xf64>, tensor<5xi64>) -> tensor<2x5x9xf64>
  return %y : tensor<2x5x9xf64>
}

func.func @scatter(%x: tensor<2x5x19xf64>, %i: tensor<5xi64>) -> tensor<2x3x19xf64> {
  %y = ingot.scatter %x, %i
      : (tensor<2x5x19xf64>, tensor<5xi64>) -> tensor<2x3x19xf64>
  return %y : tensor<2x3x19xf64>
}

func.func @scatter_into_a_table(%x: tensor<1x5x3xf64>, %i: tensor<5xi64>, %table: tensor<1x4x3xf64>)
    -> tensor<1x4x3xf64> {
  %last = ingot.scatter %x, %i, %table {overwrites}
      : (tensor<1x5x3xf64>, tensor<5xi64>, tensor<1x4x3xf64>) -> tensor<1x4x3xf64>
  %product = ingot.scatter %x, %i, %table {kind = 1 : i32}
      : (tensor<1x5x3xf64>, tensor<5xi64>, tensor<1x4x3xf64>) -> tensor<1x4x3xf64>
  %largest = ingot.scatter %x, %i, %table {kind = 2 : i32}
      : (tensor<1x5x3xf64>, tensor<5xi64>, tensor<1x4x3xf64>) -> tensor<1x4x3xf64>
  %both = ingot.add %last, %product : tensor<1x4x3xf64>
  %y = ingot.add %both, %largest : tensor<1x4x3xf64>
  return %y : tensor<1x4x3xf64>
}

func.func @scan(%x: tensor<2x5x19xf64>) -> tensor<2x5x19xf64> {
  %sums = ingot.scan %x {kind = 0 : i32} : (tensor<2x5x19xf64>) -> tensor<2x5x19xf64>
  %y = ingot.scan %sums {kind = 1 : i32} : (tensor<2x5x19xf64>) -> tensor<2x5x19xf64>
  return %y : tensor<2x5x19xf64>
}

func.func @softmax(%x: tensor<3x5x9xf64>) -> tensor<3x5x9xf64> {
  %y = ingot.softmax %x {axes = array<i64: 1>}
      : (tensor<3x5x9xf64>) -> tensor<3x5x9xf64>
  return %y : tensor<3x5x9xf64>
}

func.func @log_softmax(%x: tensor<3x5x9xf64>) -> tensor<3x5x9xf64> {
  %y = ingot.softmax %x {axes = array<i64: 2>, logarithm}
      : (tensor<3x5x9xf64>) -> tensor<3x5x9xf64>
  return %y : tensor<3x5x9xf64>
}

func.func @standardize(%x: tensor<3x5x9xf64>) -> tensor<3x5x9xf64> {
  %y = ingot.standardize %x {axes = array<i64: 0, 2>, epsilon = 0.001}
      : (tensor<3x5x9xf64>) -> tensor<3x5x9xf64>
  return %y : tensor<3x5x9xf64>
}

func.func @standardize_uncentred(%x: tensor<3x41xf64>) -> tensor<3x41xf64> {
  %y = ingot.standardize %x {axes = array<i64: 1>, epsilon = 0.001, uncentred}
      : (tensor<3x41xf64>) -> tensor<3x41xf64>
  return %y : tensor<3x41xf64>
}

func.func @batch_norm(%x: tensor<3x5x9xf64>, %mean: tensor<5xf64>, %scale: tensor<5xf64>, %offset: tensor<5xf64>) -> tensor<3x5x9xf64> {
  %y = ingot.batch_norm %x, %mean, %scale, %offset {axis = 1}
      : (tensor<3x5x9xf64>, tensor<5xf64>, tensor<5xf64>, tensor<5xf64>) -> tensor<3x5x9xf64>
  return %y : tensor<3x5x9xf64>
}

// `floor` is constant where it is differentiable, so stopping its gradient changes nothing.
func.func @stop_gradient(%x: tensor<37xf64>) -> tensor<37xf64> {
  %f = ingot.floor %x : tensor<37xf64>
  %s = ingot.stop_gradient %f : (tensor<37xf64>) -> tensor<37xf64>
  %y = ingot.mul %s, %x : tensor<37xf64>
  return %y : tensor<37xf64>
}

// The gradient that is attached is the true one.
func.func @loss(%x: tensor<37xf64>) -> tensor<37xf64> {
  %s = ingot.sin %x : tensor<37xf64>
  %c = ingot.cos %x : tensor<37xf64>
  %y = ingot.loss %x, %s, %c {scaled}
      : (tensor<37xf64>, tensor<37xf64>, tensor<37xf64>) -> tensor<37xf64>
  return %y : tensor<37xf64>
}

func.func @atan(%x: tensor<37xf64>) -> tensor<37xf64> {
  %y = ingot.atan %x : tensor<37xf64>
  return %y : tensor<37xf64>
}

func.func @argsort(%x: tensor<3x37xf64>) -> tensor<3x37xf64> {
  %up = ingot.argsort %x : (tensor<3x37xf64>) -> tensor<3x37xi64>
  %down = ingot.argsort %up {descending} : (tensor<3x37xi64>) -> tensor<3x37xi64>
  %ranks = ingot.cast %down : (tensor<3x37xi64>) -> tensor<3x37xf64>
  %y = ingot.mul %x, %ranks : tensor<3x37xf64>
  return %y : tensor<3x37xf64>
}

func.func @first_of_argsort(%x: tensor<3x37xf64>, %w: tensor<3x5xf64>) -> tensor<3x5xf64> {
  %top = ingot.argsort %x {count = 5, descending} : (tensor<3x37xf64>) -> tensor<3x5xi64>
  %places = ingot.cast %top : (tensor<3x5xi64>) -> tensor<3x5xf64>
  %y = ingot.mul %w, %places : tensor<3x5xf64>
  return %y : tensor<3x5xf64>
}

func.func @nms(%corners: tensor<2x4x99xf64>, %x: tensor<2x99xf64>) -> tensor<2x99xf64> {
  %classes = ingot.floor %x : tensor<2x99xf64>
  %most = ingot.constant 0.8 -> tensor<2x99xf64>
  %candidates = ingot.compare lt %x, %most : (tensor<2x99xf64>, tensor<2x99xf64>) -> tensor<2x99xi1>
  %kept = ingot.nms %corners, %classes, %candidates {threshold = 0.05}
      : (tensor<2x4x99xf64>, tensor<2x99xf64>, tensor<2x99xi1>) -> tensor<2x99xi1>
  %y = ingot.select %kept, %x, %most
      : (tensor<2x99xi1>, tensor<2x99xf64>, tensor<2x99xf64>) -> tensor<2x99xf64>
  return %y : tensor<2x99xf64>
}

func.func @decode(%codes: tensor<5x3x8xui8>, %scales: tensor<5x3xf64>, %points: tensor<5x3xf64>)
    -> tensor<5x48xf64> {
  %y = ingot.decode %codes, %scales, %points {bits = 4}
      : (tensor<5x3x8xui8>, tensor<5x3xf64>, tensor<5x3xf64>) -> tensor<5x48xf64>
  return %y : tensor<5x48xf64>
}

// Its gradient is by choice not that of its steps, so this takes none through it.
func.func @round_blocks(%whole: tensor<3x32xi16>, %w: tensor<3x32xf64>) -> tensor<3x32xf64> {
  %x = ingot.cast %whole : (tensor<3x32xi16>) -> tensor<3x32xf64>
  %rounded = ingot.round_blocks %x {block = 16} : (tensor<3x32xf64>) -> tensor<3x32xf64>
  %y = ingot.mul %rounded, %w : tensor<3x32xf64>
  return %y : tensor<3x32xf64>
}

// These work in f32, which is too coarse for finite differences.
func.func @quantize(%whole: tensor<3x37xi16>, %zero: tensor<1x37xi8>, %w: tensor<3x37xf64>)
    -> tensor<3x37xf64> {
  %x = ingot.cast %whole : (tensor<3x37xi16>) -> tensor<3x37xf32>
  %scale = ingot.constant 0.75 -> tensor<1x1xf32>
  %codes = ingot.quantize %x, %scale, %zero
      : (tensor<3x37xf32>, tensor<1x1xf32>, tensor<1x37xi8>) -> tensor<3x37xi8>
  %numbers = ingot.dequantize %codes, %scale, %zero
      : (tensor<3x37xi8>, tensor<1x1xf32>, tensor<1x37xi8>) -> tensor<3x37xf32>
  %wide = ingot.cast %numbers : (tensor<3x37xf32>) -> tensor<3x37xf64>
  %y = ingot.mul %wide, %w : tensor<3x37xf64>
  return %y : tensor<3x37xf64>
}

func.func @nearest(%whole: tensor<37xi8>, %zero: tensor<37xui8>, %w: tensor<37xf64>)
    -> tensor<37xf64> {
  %x = ingot.cast %whole : (tensor<37xi8>) -> tensor<37xf32>
  %half = ingot.constant 0.5 -> tensor<37xf32>
  %steps = ingot.mul %x, %half : tensor<37xf32>
  %codes = ingot.nearest %steps, %zero : (tensor<37xf32>, tensor<37xui8>) -> tensor<37xui8>
  %wide = ingot.cast %codes : (tensor<37xui8>) -> tensor<37xf64>
  %y = ingot.mul %wide, %w : tensor<37xf64>
  return %y : tensor<37xf64>
}

func.func @matmul_of_bytes(%x: tensor<7x37xui8>, %v: tensor<37x19xi8>, %w: tensor<7x19xf64>)
    -> tensor<7x19xf64> {
  %sums = ingot.matmul %x, %v : (tensor<7x37xui8>, tensor<37x19xi8>) -> tensor<7x19xi32>
  %wide = ingot.cast %sums : (tensor<7x19xi32>) -> tensor<7x19xf64>
  %y = ingot.mul %wide, %w : tensor<7x19xf64>
  return %y : tensor<7x19xf64>
}

func.func @find(%x: tensor<99xf64>) -> tensor<99xf64> {
  %most = ingot.constant 0.8 -> tensor<99xf64>
  %flags = ingot.compare lt %x, %most : (tensor<99xf64>, tensor<99xf64>) -> tensor<99xi1>
  %at = ingot.find %flags : (tensor<99xi1>) -> tensor<99xi64>
  %factors = ingot.cast %at : (tensor<99xi64>) -> tensor<99xf64>
  %y = ingot.mul %x, %factors : tensor<99xf64>
  return %y : tensor<99xf64>
}

func.func @bitcast(%x: tensor<37xf64>) -> tensor<37xf64> {
  %i = ingot.iota : tensor<37xi64>
  %real = ingot.cast %i : (tensor<37xi64>) -> tensor<37xf32>
  %bits = ingot.bitcast %real : (tensor<37xf32>) -> tensor<37xi32>
  %step = ingot.constant 1000000 -> tensor<37xi32>
  %moved = ingot.add %bits, %step : tensor<37xi32>
  %larger = ingot.bitcast %moved : (tensor<37xi32>) -> tensor<37xf32>
  %factors = ingot.cast %larger : (tensor<37xf32>) -> tensor<37xf64>
  %y = ingot.mul %x, %factors : tensor<37xf64>
  return %y : tensor<37xf64>
}
