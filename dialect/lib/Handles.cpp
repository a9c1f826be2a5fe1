#include "Handles.h"

#include "mlir/CAPI/IR.h"
#include "mlir/Interfaces/SideEffectInterfaces.h"

#include <fcntl.h>
#include <unistd.h>

using namespace mlir;

#ifdef __GLIBC__
static const uintptr_t heapStart = uintptr_t(sbrk(0));
static bool isInHeap(uintptr_t address, size_t size) {
  return address >= heapStart && address <= uintptr_t(sbrk(0)) - size;
}
#else
static bool isInHeap(uintptr_t, size_t) { return false; }
#endif

// Whether `*address` is mapped. Written to a pipe, a bad address is an error and not a crash.
template <typename T> static bool isReadable(const T *address) {
  if (isInHeap(uintptr_t(address), sizeof(T)))
    return true;
  static int ends[2];
  static pid_t owner = 0;
  if (owner != getpid()) { // A forked child must not share the pipe.
    if (pipe(ends) != 0)
      return true;
    owner = getpid();
    for (int end : ends)
      fcntl(end, F_SETFD, FD_CLOEXEC);
  }
  char copy[sizeof(T)];
  ssize_t written = write(ends[1], address, sizeof(T));
  return written > 0 && read(ends[0], copy, written) == ssize_t(sizeof(T));
}

// MLIR unlinks an op and empties its regions before it frees it. So whatever the memory holds
// now, nothing points back at a dead op.
bool castir::isLive(MlirOperation handle) {
  Operation *op = unwrap(handle);
  if (!isReadable(op))
    return false;
  if (!op->getBlock()) {
    for (Region &region : op->getRegions()) {
      if (!isReadable(&region) || region.getParentOp() != op)
        return false;
      if (!region.empty())
        return true;
    }
    return false;
  }
  // An op starts with its list node. The low bits of `previous` are flags.
  struct Node {
    uintptr_t previous;
    const Node *next;
  };
  const Node *next = reinterpret_cast<const Node *>(op)->next;
  return isReadable(next) && (next->previous & ~uintptr_t(7)) == uintptr_t(op);
}

std::optional<bool> castir::hasUses(MlirValue handle) {
  Value value = unwrap(handle);
  if (!isReadable(value.getImpl()))
    return std::nullopt;
  if (value.use_empty())
    return isReadable(value.getType().getImpl()) ? std::optional(false) : std::nullopt;
  OpOperand *use = value.use_begin().getOperand();
  return isReadable(use) && use->get() == value ? std::optional(true) : std::nullopt;
}

uintptr_t castir::previousOp(MlirOperation op) { return uintptr_t(unwrap(op)->getPrevNode()); }

bool castir::discardNewOps(MlirOperation op, uintptr_t previous) {
  SmallVector<Operation *> added;
  Operation *next = unwrap(op)->getPrevNode();
  for (; next && uintptr_t(next) != previous; next = next->getPrevNode())
    added.push_back(next);
  if (uintptr_t(next) != previous) // That one is gone, so it is unknown which ops are new.
    return false;
  for (Operation *candidate : added)
    if (candidate->use_empty())
      candidate->erase();
  return previousOp(op) == previous;
}

bool castir::replaceOp(MlirOperation handle, const std::vector<MlirValue> &handles) {
  Operation *op = unwrap(handle);
  auto values = llvm::map_to_vector(handles, [](MlirValue value) { return unwrap(value); });
  if (values.empty() ? !op->use_empty() : TypeRange(ValueRange(values)) != op->getResultTypes())
    return false;
  if (!values.empty())
    op->replaceAllUsesWith(values);
  SetVector<Operation *> candidates;
  auto erase = [&](Operation *dead) {
    for (Value operand : dead->getOperands())
      if (Operation *producer = operand.getDefiningOp(); producer && producer != dead)
        candidates.insert(producer);
    dead->erase();
  };
  erase(op);
  while (!candidates.empty())
    if (Operation *candidate = candidates.pop_back_val(); isOpTriviallyDead(candidate))
      erase(candidate);
  return true;
}
