#include "Bindings.h"

namespace castir {
void bindTooling(nanobind::module_ m);
}

void castir::bindExtensible(nanobind::module_ m) { bindTooling(m); }
