#include "Bindings.h"

void castir::bindTransforms(nanobind::module_ m) {}
