import triton
import triton.language as tl


@triton.jit
def tile(pid, M, N, BM: tl.constexpr, BN: tl.constexpr):
    wide = 8 * tl.cdiv(N, BN)
    first = pid // wide * 8
    rows = tl.minimum(tl.cdiv(M, BM) - first, 8)
    return first + pid % wide % rows, pid % wide // rows


@triton.jit
def mm(A, B, C, M, N, K, BM: tl.constexpr, BN: tl.constexpr, BK: tl.constexpr, NT: tl.constexpr):
    i, j = tile(tl.program_id(0), M, N, BM, BN)
    r = i * BM + tl.arange(0, BM)
    c = j * BN + tl.arange(0, BN)
    k = tl.arange(0, BK)
    a = A + r[:, None] * K + k[None, :]
    if NT:
        b = B + k[:, None] + c[None, :] * K
    else:
        b = B + k[:, None] * N + c[None, :]
    acc = tl.zeros((BM, BN), tl.float32)
    for _ in range(0, K, BK):
        acc = tl.dot(tl.load(a), tl.load(b), acc)
        a += BK
        if NT:
            b += BK
        else:
            b += BK * N
    tl.store(C + r[:, None] * N + c[None, :], acc.to(C.dtype.element_ty))


@triton.jit
def mm_tma(a, b, c, M, N, K, BM: tl.constexpr, BN: tl.constexpr, BK: tl.constexpr):
    i, j = tile(tl.program_id(0), M, N, BM, BN)
    acc = tl.zeros((BM, BN), tl.float32)
    for k in range(0, K, BK):
        acc = tl.dot(a.load([i * BM, k]), b.load([k, j * BN]), acc)
    c.store([i * BM, j * BN], acc.to(tl.float16))


@triton.jit
def mm_tma_device(A, B, C, M, N, K, BM: tl.constexpr, BN: tl.constexpr, BK: tl.constexpr):
    a = tl.make_tensor_descriptor(A, [M, K], [K, 1], [BM, BK])
    b = tl.make_tensor_descriptor(B, [K, N], [N, 1], [BK, BN])
    c = tl.make_tensor_descriptor(C, [M, N], [N, 1], [BM, BN])
    for t in range(tl.program_id(0), tl.cdiv(M, BM) * tl.cdiv(N, BN), 132):
        i, j = tile(t, M, N, BM, BN)
        acc = tl.zeros((BM, BN), tl.float32)
        for k in range(0, K, BK):
            acc = tl.dot(a.load([i * BM, k]), b.load([k, j * BN]), acc)
        c.store([i * BM, j * BN], acc.to(tl.float16))


@triton.jit
def flash(
    Q, K, V, O, S, scale, D: tl.constexpr, BM: tl.constexpr, BN: tl.constexpr, CAUSAL: tl.constexpr, TMA: tl.constexpr
):
    m0 = tl.program_id(0) * BM
    row0 = tl.program_id(1) * S
    r = m0 + tl.arange(0, BM)
    n = tl.arange(0, BN)
    d = tl.arange(0, D)
    if TMA:
        q = Q.load([row0 + m0, 0])
    else:
        q = tl.load(Q + (row0 + r)[:, None] * D + d[None, :])
    top = tl.full((BM,), -1e30, tl.float32)
    total = tl.zeros((BM,), tl.float32)
    acc = tl.zeros((BM, D), tl.float32)
    end = S
    if CAUSAL:
        end = m0 + BM
    for n0 in range(0, end, BN):
        at = (row0 + n0 + n)[:, None] * D + d[None, :]
        if TMA:
            k = K.load([row0 + n0, 0])
        else:
            k = tl.load(K + at)
        s = tl.dot(q, tl.trans(k)) * scale
        if CAUSAL:
            s = tl.where(r[:, None] >= (n0 + n)[None, :], s, -1e30)
        new = tl.maximum(top, tl.max(s, 1))
        p = tl.exp2(s - new[:, None])
        f = tl.exp2(top - new)
        total = total * f + tl.sum(p, 1)
        top = new
        if TMA:
            v = V.load([row0 + n0, 0])
        else:
            v = tl.load(V + at)
        acc = tl.dot(p.to(tl.float16), v, acc * f[:, None])
    tl.store(O + (row0 + r)[:, None] * D + d[None, :], (acc / total[:, None]).to(tl.float16))
