#include "Types.h"
#include "Dialect.h"

#include "mlir/IR/Builders.h"
#include "mlir/IR/DialectImplementation.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace castir;

// DLPack counts lanes in 16 bits.
constexpr int64_t kMaxCount = 65535;

// Reads `2 x f4E2M1FN`, with or without the spaces.
static ParseResult parseRepeated(AsmParser &parser, int64_t &count, Type &element) {
  SMLoc start = parser.getCurrentLocation();
  SmallVector<int64_t, 1> counts;
  if (parser.parseDimensionList(counts, /*allowDynamic=*/false))
    return failure();
  if (counts.size() != 1)
    return parser.emitError(start, "expected a count and a type, such as '2 x i4'");
  count = counts.front();
  return parser.parseType(element);
}

static void printRepeated(AsmPrinter &printer, int64_t count, Type element) {
  printer << count << " x " << element;
}

#define GET_TYPEDEF_CLASSES
#include "Types.cpp.inc"

static LogicalResult verifyRepeated(function_ref<InFlightDiagnostic()> emitError, int64_t count,
                                    Type element, unsigned maxBits) {
  unsigned bits = element.isIntOrFloat() ? element.getIntOrFloatBitWidth() : 0;
  if (bits == 0 || bits > maxBits)
    return emitError() << "the element must be an integer or float of 1 to " << maxBits
                       << " bits, got " << element;
  if (count < 1 || count > kMaxCount)
    return emitError() << "the number of elements must be 1 to " << kMaxCount << ", got " << count;
  if (count * bits % 8 != 0)
    return emitError() << count << " elements of " << bits << " bits do not fill whole bytes";
  return success();
}

LogicalResult PackedType::verify(function_ref<InFlightDiagnostic()> emitError, int64_t lanes,
                                 Type element) {
  return verifyRepeated(emitError, lanes, element, /*maxBits=*/7);
}

LogicalResult BlockType::verify(function_ref<InFlightDiagnostic()> emitError, int64_t size,
                                Type element, Type scale) {
  if (!isa<FloatType>(scale) || scale.getIntOrFloatBitWidth() % 8 != 0)
    return emitError() << "the scale must be a float of whole bytes, got " << scale;
  return verifyRepeated(emitError, size, element, /*maxBits=*/8);
}

void CastirDialect::registerTypes() {
  addTypes<
#define GET_TYPEDEF_LIST
#include "Types.cpp.inc"
      >();
}
