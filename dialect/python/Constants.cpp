#include "Bindings.h"

void castir::bindConstants(nanobind::module_ m) {}
