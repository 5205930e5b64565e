import triton
import triton.language as tl


@triton.jit
def record_sms(seen):
    tl.store(seen + tl.program_id(0), tl.extra.cuda.smid())
