#include "Bindings.h"

NB_MODULE(_native, m) {
  castir::bindConstants(m.def_submodule("constants"));
  castir::bindDialect(m.def_submodule("dialect"));
  castir::bindEngine(m.def_submodule("engine"));
  castir::bindExtensible(m.def_submodule("extensible"));
  castir::bindQueries(m.def_submodule("queries"));
  castir::bindRewrite(m.def_submodule("rewrite"));
  castir::bindTooling(m.def_submodule("tooling"));
  castir::bindValues(m.def_submodule("values"));
}
