/**
 * systemd sends some 200 properties for each unit that starts, and decoding them was half of an agent's work. This
 * lets a dbus-next connection that has the option `properties` step over all others. The library's version is pinned.
 */
import DBusBuffer from 'dbus-next/lib/dbus-buffer.js';

/** As powers of two. A value of these types is as long as its alignment. */
const FIXED_SIZES: Readonly<Record<string, number>> = { b: 2, i: 2, u: 2, x: 3, t: 3, d: 3 };
const EIGHT_BYTES = 3;

const { readArray } = DBusBuffer.prototype;

DBusBuffer.prototype.readArray = function (this: DBusBuffer, element, bytes): unknown {
  const { properties } = this.options;
  if (!properties || element.type !== '{' || element.child[0]?.type !== 's' || element.child[1]?.type !== 'v')
    return readArray.call(this, element, bytes);
  const entries: [string, unknown][] = [];
  this.align(EIGHT_BYTES);
  for (const end = this.pos + bytes; this.pos < end; ) {
    this.align(EIGHT_BYTES);
    const name = this.readString(this.readInt32());
    if (properties.has(name)) entries.push([name, this.readVariant()]);
    else skipVariant(this);
  }
  return entries;
};

function skipVariant(reader: DBusBuffer): void {
  const signature = reader.readString(reader.readInt8());
  const size = FIXED_SIZES[signature];
  if (size !== undefined) {
    reader.align(size);
    reader.pos += 2 ** size;
  } else if (signature.startsWith('a(')) {
    const bytes = reader.readInt32();
    reader.align(EIGHT_BYTES);
    reader.pos += bytes;
  } else reader.read(signature);
}
