declare module 'dbus-next/lib/dbus-buffer.js' {
  interface Signature {
    readonly type: string;
    readonly child: readonly Signature[];
  }

  /** dbus-next's reader of one message. */
  export default class DBusBuffer {
    /** Those that the connection was opened with. */
    readonly options: { readonly properties?: ReadonlySet<string> };
    pos: number;
    align(power: number): void;
    read(signature: string): unknown;
    readArray(element: Signature, bytes: number): unknown;
    readInt8(): number;
    readInt32(): number;
    readString(bytes: number): string;
    readVariant(): unknown;
  }
}
