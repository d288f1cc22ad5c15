import { setFlagsFromString } from 'node:v8';

/** For reading files, which leaves much garbage. By default V8 lets its heap grow fourfold before it collects any. */
export async function withLeanHeap<Result>(read: () => Promise<Result>): Promise<Result> {
  setFlagsFromString('--heap-growing-percent=40');
  try {
    return await read();
  } finally {
    setFlagsFromString('--heap-growing-percent=0');
  }
}
