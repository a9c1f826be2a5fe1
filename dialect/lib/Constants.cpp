#include "Constants.h"

#include "mlir/CAPI/IR.h"
#include "mlir/IR/BuiltinAttributes.h"
#include "mlir/IR/BuiltinDialect.h"
#include "mlir/IR/BuiltinTypes.h"
#include "mlir/IR/DialectResourceBlobManager.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/xxhash.h"

#include <sys/mman.h>

using namespace mlir;

static std::string_view view(ArrayRef<char> data) { return {data.data(), data.size()}; }
static ArrayRef<char> array(std::string_view data) { return {data.data(), data.size()}; }

static castir::StoredConstant scalar(Type type, const APInt &bits) {
  std::string bytes(llvm::divideCeil(bits.getBitWidth(), 8), '\0');
  llvm::StoreIntToMemory(bits, reinterpret_cast<uint8_t *>(bytes.data()), bytes.size());
  return {"scalar", wrap(type), std::nullopt, bytes};
}

std::optional<castir::StoredConstant> castir::readConstant(MlirAttribute attribute) {
  Attribute attr = unwrap(attribute);
  if (auto integer = dyn_cast<IntegerAttr>(attr))
    return scalar(integer.getType(), integer.getValue());
  if (auto real = dyn_cast<FloatAttr>(attr))
    return scalar(real.getType(), real.getValue().bitcastToAPInt());
  if (auto list = dyn_cast<DenseArrayAttr>(attr))
    return StoredConstant{"array", wrap(list.getElementType()), view(list.getRawData()), {}};
  if (auto dense = dyn_cast<DenseIntOrFPElementsAttr>(attr))
    return StoredConstant{
        dense.isSplat() ? "splat" : "dense", wrap(dense.getType()), view(dense.getRawData()), {}};
  if (auto resource = dyn_cast<DenseResourceElementsAttr>(attr)) {
    StoredConstant stored{"resource", wrap(resource.getType()), std::nullopt, {}};
    if (const AsmResourceBlob *blob = resource.getRawHandle().getBlob())
      stored.data = view(blob->getData());
    return stored;
  }
  return std::nullopt;
}

MlirAttribute castir::getScalar(MlirType scalarType, std::string_view data) {
  Type type = unwrap(scalarType);
  if (!type.isIntOrIndexOrFloat())
    return {};
  unsigned width =
      type.isIndex() ? IndexType::kInternalStorageBitWidth : type.getIntOrFloatBitWidth();
  uint64_t words[2] = {};
  if (data.size() > sizeof words || 8 * data.size() < width)
    return {};
  llvm::copy(data, reinterpret_cast<char *>(words));
  APInt bits(width, words); // drops padding and the unused bits of a sub-byte value
  if (auto real = dyn_cast<FloatType>(type))
    return wrap(FloatAttr::get(type, APFloat(real.getFloatSemantics(), bits)));
  return wrap(IntegerAttr::get(type, bits));
}

MlirAttribute castir::getDenseArray(MlirType element, int64_t size, std::string_view data) {
  Type type = unwrap(element);
  if (!type.isIntOrFloat() ||
      data.size() != size * llvm::divideCeil(type.getIntOrFloatBitWidth(), 8))
    return {};
  return wrap(DenseArrayAttr::get(type, size, array(data)));
}

MlirAttribute castir::getDense(MlirType shaped, std::string_view data) {
  auto type = dyn_cast<ShapedType>(unwrap(shaped));
  if (!type || !type.hasStaticShape())
    return {};
  Type element = type.getElementType();
  bool isSplat;
  if (!(element.isIntOrIndexOrFloat() || isa<ComplexType>(element)) ||
      !DenseElementsAttr::isValidRawBuffer(type, array(data), isSplat))
    return {};
  return wrap(DenseElementsAttr::getFromRawBuffer(type, array(data)));
}

static AsmResourceBlob copyToBlob(std::string_view data, size_t alignment) {
  AsmResourceBlob blob = HeapAsmResourceBlob::allocate(data.size(), alignment);
  char *start = blob.getMutableData().data();
#ifdef MADV_HUGEPAGE
  // As in NumPy: with small pages, faults take most of the time of a large copy.
  constexpr uintptr_t hugePage = 2 << 20;
  uintptr_t first = llvm::alignTo(reinterpret_cast<uintptr_t>(start), hugePage);
  uintptr_t end = reinterpret_cast<uintptr_t>(start) + data.size();
  if (first + hugePage <= end)
    madvise(reinterpret_cast<void *>(first), llvm::alignDown(end - first, hugePage), MADV_HUGEPAGE);
#endif
  llvm::copy(data, start);
  return blob;
}

static bool holds(const AsmResourceBlob *blob, std::string_view data, size_t alignment) {
  return blob ? blob->getDataAlignment() >= alignment && view(blob->getData()) == data
              : data.empty();
}

MlirAttribute castir::getResource(MlirType shaped, std::optional<std::string> name,
                                  std::string_view data, size_t alignment) {
  auto type = dyn_cast<ShapedType>(unwrap(shaped));
  if (!type || !llvm::isPowerOf2_64(alignment))
    return {};
  MLIRContext *context = type.getContext();
  auto &blobs = DenseResourceElementsHandle::getManagerInterface(context).getBlobManager();
  DialectResourceBlobManager::BlobEntry *entry = nullptr;
  if (!name) {
    name = "castir_" + llvm::utohexstr(llvm::xxh3_64bits(StringRef(data)), true, 16);
    entry = blobs.lookup(*name);
  }
  if (!entry || !holds(entry->getBlob(), data, alignment)) {
    entry = &blobs.insert(*name);
    // An empty blob loses its alignment when parsed, and then makes unreadable bytecode.
    if (!data.empty())
      entry->setBlob(copyToBlob(data, alignment));
  }
  DenseResourceElementsHandle handle(entry, context->getLoadedDialect<BuiltinDialect>());
  return wrap(DenseResourceElementsAttr::get(type, handle));
}
