#include "Bindings.h"

void castir::bindRewrite(nanobind::module_ m) {}
