"""What is assumed of a kernel's parameters and launch. None of this needs a GPU."""

import breakeven as be
import numpy as np
import pytest
from kernel_support import ADD, XY, I, assumed

pytestmark = pytest.mark.usefixtures("_nvcc")

X, Y = "(%s + block.x - 1) / block.x", "(%s + block.y - 1) / block.y"
CASES = {
    "saxpy(int n, float a, float* x, float* y)": (
        f"{I} if (i < n) y[i] += a * x[i];",
        {"a": "0.5 (assumed)", "x": "in, length n, random", "y": "in and out, length n, random"},
    ),
    "vectors(const float4* in, float4* out, size_t n)": (
        f"{I} if (i < n / 4) out[i] = in[i];",
        {"out": "out, length (n + 4 - 1) / 4", "grid": "(n + 4*block.x - 1) / (4*block.x)"},
    ),
    "flat_product(int* A, int* B, int* C, int N)": (
        f"{I} if (i < N * N) {{ int s = 0; for (int k = 0; k < N; ++k) s += A[i / N * N + k] * B[k * N + i % N]; C[i] = s; }}",
        {"A": "in, length N*N, random", "grid": X % "N*N", "N": "1,024 (a size)"},
    ),
    "turned(float* A, float* B, float* C, int M, int K, int N)": (
        f"{XY} if (x < M && y < N) {{ float s = 0; for (int k = 0; k < K; ++k) s += A[x * K + k] * B[k * N + y]; C[x * N + y] = s; }}",
        {
            "A": "in, length M*K, random",
            "B": "in, length K*N, random",
            "grid": f"{X % 'M'}, {Y % 'N'}",
        },
    ),
    "unguarded(float* in, float* out, int rows, int cols)": (
        f"{XY} out[x * cols + y] = in[x * cols + y];",
        {
            "out": "out, length rows*cols",
            "grid": f"{X % 'rows'}, {Y % 'cols'}; it has no bounds check",
        },
    ),
    "a_block_each(int* a, int* c)": (
        "c[blockIdx.x] = a[blockIdx.x];",
        {"c": "out, length size", "grid": "size; it has no bounds check", "block": "1"},
    ),
    "a_block_a_row(float* m, float* sums, int rows, int cols)": (
        "for (int j = threadIdx.x; j < cols; j += blockDim.x) atomicAdd(sums + blockIdx.x, m[blockIdx.x * cols + j]);",
        {"m": "in, length rows*cols, random", "sums": "in and out, length rows, all 0"},
    ),
    "a_warp_a_row(float* m, float* out, int rows)": (
        f"{I} if (i / 32 < rows) {{ float s = m[i]; s += __shfl_down_sync(~0u, s, 1); if (i % 32 == 0) out[i / 32] = s; }}",
        {"m": "in, length 32*rows, random", "grid": "(rows + block.x/32 - 1) / (block.x/32)"},
    ),
    "total(const int* values, int* result, int n)": (
        f"{I} for (; i < n; i += gridDim.x * blockDim.x) if (values[i] > 0) atomicAdd(result, 1);",
        {
            "result": "in and out, length 1, all 0",
            "grid": X % "n" + ", and smaller ones for its grid-stride loop",
        },
    ),
    "halo(float* in, float* out, int n)": (
        f"extern __shared__ float s[]; {I} s[threadIdx.x + 2] = in[i + 2]; if (threadIdx.x < 2) s[threadIdx.x] = in[i];"
        "__syncthreads(); if (i < n) out[i] = s[threadIdx.x] + s[threadIdx.x + 2];",
        {"in": "in, length (n + 2), random", "memory": "4*(block.x + 2) bytes"},
    ),
    "colours(uchar3* rgb, unsigned char* grey, int w, int h)": (
        f"{XY} if (x < w && y < h) grey[y * w + x] = rgb[y * w + x].x / 2 + rgb[y * w + x].z / 2;",
        {"rgb": "in, length w*h, random", "grid": f"{X % 'w'}, {Y % 'h'}"},
    ),
    "volume(double* v, int nx, int ny, int nz)": (
        f"{XY} int z = blockIdx.z * blockDim.z + threadIdx.z; if (x < nx && y < ny && z < nz) v[(z * ny + y) * nx + x] = 1;",
        {"v": "out, length nx*ny*nz", "nz": "128 (a size)"},
    ),
    "float_bounds(float* a, float* out, int n)": (
        f"{I} if (i < n) for (int t = 0; t < ceil((float)n / 16); ++t) out[i] += a[16 * t];",
        {"a": "in, length n, random", "out": "in and out, length n, random"},
    ),
    "fixed(float* a, int n)": (
        "int i = blockIdx.x * 128 + threadIdx.x; if (i < n) a[i] = 1;",
        {"block": "128, fixed by the code"},
    ),
    "eight_each(float* a, int n)": (
        f"{I} if (i * 8 < n) for (int k = 0; k < 8; ++k) a[i * 8 + k] = 1;",
        {"grid": "(n + 8*block.x - 1) / (8*block.x)"},
    ),
    "seven_each(float* a, int n)": (
        f"{I} for (int k = i * 7; k < i * 7 + 7 && k < n; ++k) a[k] = 1;",
        {"grid": "(n + 7*block.x - 1) / (7*block.x)"},
    ),
    "flattened(float* a, int n)": (
        "int i = blockDim.x * (gridDim.x * blockIdx.y + blockIdx.x) + threadIdx.x; if (i < n) a[i] = 1;",
        {"grid": X % "n" + ", 1"},
    ),
    "more_when_large(float* a, int n)": (
        f"{I} if (i < n + n / 1000000 * 5000) a[i % n] = 1;",
        "leave work undone",
    ),
    "look_up(const int* token, float* out, int n)": (
        f"__shared__ float s[64]; {I} s[threadIdx.x % 64] = i; __syncthreads(); if (i < n) out[i] = s[token[i]];",
        "token holds indices; add --arg token=fill:0..LAST",
    ),
    "histogram(int* data, int* bins, int n)": (
        f"{I} if (i < n) atomicAdd(&bins[data[i]], 1);",
        "add --arg 'bins=len:FORMULA'",
    ),
    "repeated(float* a, int n, int rounds)": (
        f"{I} if (i < n) for (int r = 0; r < rounds; ++r) a[i] = sqrtf(a[i]);",
        "add --arg rounds=VALUE",
    ),
    "one_block(int* a, int n)": ("if (threadIdx.x < n) a[threadIdx.x] = 1;", "add --block"),
    "opaque(void* a, int n)": (f"{I} if (i < n) ((int*)a)[i] += 1;", "add --arg a=type:float32"),
}


@pytest.fixture(scope="module")
def sections(_nvcc):
    source = "\n".join(f"__global__ void {head} {{ {body} }}" for head, (body, _) in CASES.items())
    return dict(zip(CASES, be.kernels(source).sections, strict=True))


@pytest.mark.parametrize("head", CASES, ids=lambda head: head.split("(")[0])
def test_what_is_inferred_and_what_is_asked_for(sections, head):
    expected, section = CASES[head][1], sections[head]
    if isinstance(expected, str):
        assert expected in section["verdict"]
    else:
        assert "to try" in section["verdict"]
        assert {name: assumed(section)[name] for name in expected} == expected


def test_sizes_by_place_and_by_name():
    head = next(head for head in CASES if head.startswith("turned"))
    source = f"__global__ void {head} {{ {CASES[head][0]} }}"
    for size in [(10, 20, 30), {"n": 30, "m": 10, "K": 20}]:
        found = assumed(be.kernels(source, size=size).sections[0])
        assert [found[name].split()[0] for name in "MKN"] == ["10", "20", "30"]
    assert "N has no value" in be.kernels(source, size={"M": 1, "K": 2}).verdict
    assert "which size is" in be.kernels(source, size=(4, 5)).verdict


def test_a_bound_that_is_a_product_of_three_sizes():
    source = (
        f"__global__ void k(float* a, int B, int H, int W) {{ {I} if (i < B * H * W) a[i] = 1; }}"
    )
    assert "B=N to --size" in be.kernels(source).verdict
    found = assumed(be.kernels(source, size={"B": 8, "H": 100, "W": 70}).sections[0])
    assert (found["a"], found["grid"]) == ("out, length B*H*W", X % "B*H*W")


def test_the_user_can_correct_everything(command, tmp_path):
    (tmp_path / "k.cu").write_text(ADD)
    (tmp_path / "b.txt").write_text("1 2 3 4 5\n")
    flags = [
        "--arg",
        "a=len:max(n,9),fill:index",
        "--arg",
        "b=b.txt",
        "--arg",
        "c=inout",
        "--block",
        "32,2*32",
        "--grid",
        "ceil(n/block.x)",
    ]
    text = command("tune", "k.cu", "--list", *flags, "--shared", "8*block.x").stdout
    for words in (
        "length max(n,9), index",
        "length 5, your data",
        "in and out",
        "5 (a size)",
        "2 shapes",
        "8*block.x bytes",
    ):
        assert words in text


def test_arrays_as_a_pycuda_user_has_them():
    a = np.ones((30, 40), "f4")
    assert assumed(be.kernels(ADD, a, a, a).sections[0])["n"] == "1,200 (a size)"
    assert assumed(be.kernels(ADD, a, a, a, np.int32(1000)).sections[0])["n"] == "1,000 (a size)"
    with pytest.raises(TypeError, match="needs an array of float32"):
        be.kernels(ADD, np.ones(5))
    assert "the kernel needs n = 2000" in be.kernels(ADD, a, args={"n": 2000}).verdict
    with pytest.raises(TypeError, match="blocks"):
        be.kernels(ADD, blocks=3)


def test_the_cpu_function_is_matched_by_name_then_type():
    source = f"""
        __global__ void k(float* d_out, float* d_x, float* d_y) {{ {I} d_out[i] = d_x[i] - d_y[i]; }}
        void named(float* h_y, float* h_x, float* h_out, int n) {{}}
        void typed(long count, const float* p, const float* q, float* r, int step = 3) {{}}
    """
    assert (
        assumed(be.kernels(source, cpu="named").sections[0])["reference"]
        == "named(d_y, d_x, d_out, size)"
    )
    assert (
        assumed(be.kernels(source, cpu="typed").sections[0])["reference"]
        == "typed(size, d_x, d_y, d_out, 3)"
    )


MASKED = f"""
    namespace filter {{ __constant__ float mask[3]; }}
    __constant__ int preset = 4, unused[9];
    __global__ void k(const int* at, const float* x, float* y, int n, int reach) {{
      {I} if (i < n) y[i] = preset * filter::mask[i % 3] * x[at[i] % reach]; }}
"""
MASKED_FLAGS = ["--arg", "reach=50", "--arg", "x=len:reach", "--arg", "at=sorted:0..reach-1"]


def test_a_constant_is_asked_for_and_numbers_serve_in_formulas(command, tmp_path):
    (tmp_path / "k.cu").write_text(MASKED)
    (tmp_path / "two.txt").write_text("1 2\n")

    def listed(*flags, status=0):
        done = command("tune", "k.cu", "--list", *MASKED_FLAGS, *flags, status=status)
        return " ".join((done.stdout + done.stderr).split())

    question = listed(status=2)
    assert (
        "Unclear: the constant mask is set by no code here; add --arg mask=fill:random" in question
    )
    assert "`tune -- COMMAND`" in question
    assert "unused" not in question
    answer = listed("--arg", "mask=fill:1..2", "--shared", "4*reach")
    for words in ("mask random in 1..2", "length (50)", "sorted, 0..(50)-1", "4*(50) bytes"):
        assert words in answer
    assert "mask is given 2 values, but holds 3" in listed("--arg", "mask=two.txt", status=2)
    assert "is empty" in listed("--arg", "mask=fill:1", "--arg", "at=fill:5..4", status=2)


def test_constants_and_ranges_reach_the_kernel(gpu):
    x, mask = np.arange(50, dtype="f4"), np.float32([1, 2, 3])
    args = {"reach": 50, "at": "fill:7..7", "x": x, "mask": mask}
    expected = 4 * 7 * np.resize(mask, 999)
    report = be.tune(MASKED, args=args, size=999, expect={"y": expected}, block=[64, 128])
    assert [each["verified"] for each in report.results] == [True, True]


def test_what_tensor_cores_load_is_not_guessed():
    source = """
        #include <mma.h>
        using namespace nvcuda::wmma;
        __global__ void k(const half* a, float* c, int n) {
          fragment<matrix_a, 16, 16, 16, half, row_major> x; fragment<matrix_b, 16, 16, 16, half, row_major> y;
          fragment<accumulator, 16, 16, 16, float> z; fill_fragment(z, 0);
          load_matrix_sync(x, a + 256 * blockIdx.x, 16); load_matrix_sync(y, a, 16); mma_sync(z, x, y, z);
          store_matrix_sync(c + 256 * blockIdx.x, z, 16, mem_row_major); }"""
    assert "add --block" in be.kernels(source).verdict


def test_bindings_need_no_pytorch_and_code_may_need_cpp17():
    source = f"""
        #include <cmath>
        #include <torch/extension.h>
        using namespace std;
        __device__ float lerp(float a, float b, float t) {{ return a + t * (b - a); }}
        __global__ void k(float* a, int n) {{ {I} int concept = 1; if (i < n) a[i] = lerp(a[i], concept, .5f); }}
        #define BIND(name) void name(torch::Tensor a) {{ k<<<1, 1>>>(a.data_ptr<float>(), 1); }}
        BIND(first)
        BIND(second)
        PYBIND11_MODULE(TORCH_EXTENSION_NAME, m) {{ m.def("first", &first); }}
    """
    assert be.kernels(source).verdict == "10 settings to try."


NARROW = f"""
    #include <cuda_bf16.h>
    #include <cuda_fp16.h>
    struct Step {{ char sign; double size; int count; }};
    __global__ void k(const half2* x, nv_bfloat16* y, half scale, float3 v, Step step, int n) {{
      {I} if (i < n) y[i] = float(x[i].y * scale) + v.z + step.sign * step.size * step.count; }}
"""
BY_VALUE = {"scale": 2, "v": "1,2,3", "step": "int8:-1,float64:0.25,int32:n"}


def test_narrow_floats_and_structs_by_value():
    assert "`Step step` has no value" in be.kernels(NARROW).verdict
    assert (
        "take 8 bytes, but `Step step` has 24"
        in be.kernels(NARROW, args={"step": "int64:1"}).verdict
    )
    found = assumed(be.kernels(NARROW, args=BY_VALUE).sections[0])
    assert (found["x"], found["y"]) == ("in, length n, float16, random", "out, length n, bfloat16")
    assert (found["v"], found["step"]) == ("{1, 2, 3}", "{-1, 0.25, n}")


def test_narrow_floats_and_structs_reach_the_kernel(gpu, rng):
    x = rng.uniform(50, 99, 200).astype("f4")
    right = 2 * x[1::2] + 3 - 25
    for expected, fails in [(right, False), (1.04 * right, True)]:
        args = {**BY_VALUE, "x": x}
        assert (
            be.tune(NARROW, args=args, size=100, expect={"y": expected}, block=64).failed == fails
        )


def test_a_cpu_twin_takes_narrow_floats_too():
    source = f"""
        #include <cuda_fp16.h>
        __global__ void k(const half* x, half* y, half by, int n) {{ {I} if (i < n) y[i] = x[i] * by; }}
        void twin(const half* x, half* y, half by, int n) {{
          for (int i = 0; i < n; ++i) {{ y[i] = float(x[i]) * float(by); if (float(y[i]) != 0.75f) abort(); }} }}
    """
    report = be.compare(
        source, cpu="twin", size=999, args={"x": "fill:1.5"}, device="cpu", budget=1
    )
    assert "twin on one core takes" in report.verdict
