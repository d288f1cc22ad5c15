// The least that starting a service over HTTP can cost: write the file, call StartUnit. No store and no scheduler.
import { writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import dbus from 'dbus-next';

const bus = dbus.systemBus();
const manager = {
  destination: 'org.freedesktop.systemd1',
  path: '/org/freedesktop/systemd1',
  interface: 'org.freedesktop.systemd1.Manager',
};

createServer(async (request, response) => {
  if (request.method === 'PUT') {
    const { name, content } = JSON.parse((await request.toArray()).join(''));
    writeFileSync(`/run/systemd/system/${name}`, content);
    await bus.call(new dbus.Message({ ...manager, member: 'StartUnit', signature: 'ss', body: [name, 'replace'] }));
  }
  response.end();
}).listen(Number(process.argv[2]), '127.0.0.1');
