"""What aborts, or fails obscurely, in the raw bindings. Each runs in a process of its own."""


def test_constants_of_another_kind_or_beyond_the_format(run_python):
    run_python("""
        import numpy as np
        import castir as ct

        with ct.Builder() as b, b.function("f"):
            ct.ret(ct.constant(2, ct.f32), ct.f4e2m1fn(np.inf), ct.f4e2m1fn(np.nan))
        four = ct.float4_e2m1fn.numpy.type
        assert ct.compile(b.module).f() == (2.0, four(np.inf), four(np.nan))
    """)


def test_a_resource_that_is_too_short_is_not_compiled(run_python):
    run_python("""
        import pytest
        import castir as ct

        with pytest.raises(ct.CompileError, match="data size"):
            ct.compile('''
                func.func @f() -> tensor<400000xf32> {
                  %weights = arith.constant dense_resource<w> : tensor<400000xf32>
                  return %weights : tensor<400000xf32>
                }
                {-# dialect_resources: {builtin: {w: "0x040000000000803F"}} #-}''')
    """)


def test_freeing_one_library_leaves_the_threads_of_the_others(run_python):
    run_python("""
        import gc
        import numpy as np
        import castir as ct

        large = np.ones(1 << 22, np.float32)
        assert ct.astype(large, ct.float8_e5m2).all()
        assert ct.jit(lambda x: x * 2)(large).all()
        gc.collect()
        assert ct.astype(large, ct.float8_e5m2).all()
    """)
