// RUN: castir-opt --split-input-file --verify-diagnostics %s

// expected-error @+1 {{3 elements of 4 bits do not fill whole bytes}}
func.func private @f(!castir.packed<3 x i4>)

// -----
// expected-error @+1 {{the element must be an integer or float of 1 to 7 bits, got 'i8'}}
func.func private @f(!castir.packed<2 x i8>)

// -----
// expected-error @+1 {{the number of elements must be 1 to 65535, got 0}}
func.func private @f(!castir.packed<0 x i4>)

// -----
// expected-error @+1 {{expected a count and a type, such as '2 x i4'}}
func.func private @f(!castir.packed<2 x 2 x i4>)

// -----
// expected-error @+1 {{the scale must be a float of whole bytes, got 'i8'}}
func.func private @f(!castir.block<32 x i8, i8>)

// -----
// expected-error @+1 {{the element must be an integer or float of 1 to 8 bits, got 'index'}}
func.func private @f(!castir.block<32 x index, f8E8M0FNU>)
