import { once } from 'node:events';
import { closeSync, mkdirSync, openSync, rmSync } from 'node:fs';
import { connect, createServer } from 'node:net';
import { codeOf } from './local-files.ts';

/**
 * Locks a folder by listening on a socket in it. Unlike a PID file, that ends with the process and holds across
 * containers. Returns the function that unlocks it, or nothing if another process has the lock.
 */
export async function lockFolder(folder: string): Promise<(() => void) | undefined> {
  mkdirSync(folder, { recursive: true, mode: 0o700 });
  // A socket's path may have only 107 bytes, so it is reached through the open folder.
  const descriptor = openSync(folder, 'r');
  const path = `/proc/self/fd/${descriptor}/agent.lock`;
  let locked = false;
  try {
    if (await isListening(path)) return undefined;
    const server = createServer((socket) => socket.destroy()).unref();
    await once(server.listen(path), 'listening');
    locked = true;
    return () => {
      server.close();
      closeSync(descriptor);
    };
  } catch (error) {
    if (codeOf(error) === 'EADDRINUSE') return undefined;
    throw error;
  } finally {
    if (!locked) closeSync(descriptor);
  }
}

/** Removes a socket that its process left behind. */
async function isListening(path: string): Promise<boolean> {
  const socket = connect(path);
  try {
    await once(socket, 'connect');
    return true;
  } catch (error) {
    if (codeOf(error) === 'ECONNREFUSED') rmSync(path, { force: true });
    // The backlog of a frozen process fills up.
    return codeOf(error) === 'EAGAIN';
  } finally {
    socket.destroy();
  }
}
