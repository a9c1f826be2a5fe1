#include "Bindings.h"

void castir::bindExtensible(nanobind::module_ m) {}
