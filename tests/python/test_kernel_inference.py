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
