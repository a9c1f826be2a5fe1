#include "Bindings.h"

void castir::bindEngine(nanobind::module_ m) {}
