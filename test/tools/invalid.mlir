// RUN: castir-opt %s --load %S/Inputs/shapes.py --limit-turns --split-input-file --verify-diagnostics

// expected-error @+1 {{a polygon has at least 3 sides}}
func.func private @line(!shapes.polygon<2>)

// -----

func.func @number(%a: f32) {
  // expected-error @+1 {{'shapes.turn' op operand 'shape' must be Polygon, but is f32}}
  "shapes.turn"(%a) {degrees = 1} : (f32) -> !shapes.polygon<3>
  return
}

// -----

func.func @far(%a: !shapes.polygon<3>) {
  // expected-error-re @+1 {{turns more than {{[0-9]+}} degrees}}
  "shapes.turn"(%a) {degrees = 91} : (!shapes.polygon<3>) -> !shapes.polygon<3>
  return
}
