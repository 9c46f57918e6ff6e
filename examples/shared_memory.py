"""Compute a tensor straight into shared memory, and let another process use it with no copy."""

import multiprocessing
from multiprocessing.shared_memory import SharedMemory

import arrowtensor as at


def center_columns(name, dtype, shape, nbytes):
    memory = SharedMemory(name)
    # The system may round a segment up to whole pages, and `frombuffer` wants the exact bytes.
    with at.frombuffer(memory.buf[:nbytes], dtype, shape) as x:
        x -= at.mean(x, axis=0)
    memory.close()


def main():
    with at.scope(lazy=True):
        x = at.random.normal(5.0, 1.0, (100_000, 16), seed=0, dtype=at.float32)
    memory = SharedMemory(create=True, size=x.nbytes)
    try:
        nbytes = x.write_to(memory.buf)
        arguments = (memory.name, x.dtype, x.shape, nbytes)
        child = multiprocessing.get_context("spawn").Process(target=center_columns, args=arguments)
        with at.frombuffer(memory.buf[:nbytes], x.dtype, x.shape) as shared:
            print(f"Shared {nbytes:,} bytes, with mean {at.mean(shared):.2f}")
            child.start()
            child.join()
            print(f"After the other process wrote to them: mean {abs(at.mean(shared)):.2f}")
        memory.close()
    finally:
        memory.unlink()


if __name__ == "__main__":
    main()
