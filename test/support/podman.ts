import { dirname } from 'node:path';
import type { TestHost } from './testhost.ts';
import { tool } from './tools.ts';

export const IMAGE = 'localhost/web:1';

/** Serves what the container has been given. It ignores SIGTERM if its argument says so. */
const PROGRAM = `
import json, os, pathlib, signal, sys, http.server
signal.signal(signal.SIGTERM, signal.SIG_IGN if sys.argv[1] == 'stubborn' else lambda *_: os._exit(0))
read = lambda path: pathlib.Path(path).read_text() if os.path.exists(path) else None
class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200)
        self.end_headers()
        credential = read(os.environ.get('CREDENTIALS_DIRECTORY', '') + '/token')
        answer = dict(word=sys.argv[1], image=read('/image'), variable=os.environ.get('TOKEN'), credential=credential, data=read('/data/note'))
        self.wfile.write(json.dumps(answer).encode())
http.server.HTTPServer(('', int(os.environ['PORT_HTTP'])), Handler).serve_forever()
`;

/** All of Podman that an agent uses itself. */
export async function installGenerator(host: TestHost) {
  await host.sh(
    `install -d /usr/local/libexec/podman && ln -s ${dirname(tool('podman'))}/../libexec/podman/quadlet /usr/local/libexec/podman/`,
  );
}

/**
 * Installs conda-forge's Podman in a host, with an image that needs no registry. The image borrows the host's /usr for
 * its Python, through `CONTAINER`.
 */
export async function installPodman(host: TestHost) {
  const bin = dirname(tool('podman'));
  await host.write(
    '/etc/containers/containers.conf',
    `[containers]\npids_limit=0\ndefault_ulimits=[]\n[network]\nfirewall_driver="nftables"\n[engine]\nconmon_path=["${bin}/conmon"]\nruntime="runc"\nevents_logger="file"\n` +
      `helper_binaries_dir=["${bin}", "${bin}/../lib/podman", "/usr/bin"]\n[engine.runtimes]\nrunc=["${bin}/runc"]\n`,
  );
  await host.write(
    '/etc/containers/storage.conf',
    '[storage]\ndriver="vfs"\nrunroot="/run/containers/storage"\ngraphroot="/var/lib/containers/storage"\n',
  );
  await host.write('/etc/containers/policy.json', '{"default": [{"type": "insecureAcceptAnything"}]}');
  await host.write('/tmp/image/serve.py', PROGRAM);
  await installGenerator(host);
  // That build looks for its settings and for itself under its own prefix.
  const environment = `PODMAN=${bin}/podman CONTAINERS_CONF=/etc/containers/containers.conf CONTAINERS_STORAGE_CONF=/etc/containers/storage.conf`;
  await host.sh(`
    # A pod needs an overlay, which cannot sit on the host's own.
    mkdir -p /var/lib/containers && mount -t tmpfs tmpfs /var/lib/containers
    # A bridge needs forwarding. These settings are of the host's own network namespace.
    mount --bind /proc/sys/net /proc/sys/net && mount -o remount,bind,rw /proc/sys/net
    systemctl set-environment ${environment}
    printf '#!/bin/sh\\n${environment} exec ${bin}/podman "$@"\\n' >/usr/local/bin/podman && chmod +x /usr/local/bin/podman
    cd /tmp/image && printf web >image && for folder in bin lib lib64; do ln -s usr/$folder $folder; done
    tar -c . | podman import - ${IMAGE}`);
}

export const CONTAINER = `[Container]\nImage=${IMAGE}\nNetwork=host\nVolume=/usr:/usr:ro\n`;
export const serving = (word: string) => `${CONTAINER}Exec=/usr/bin/python3 /serve.py ${word}\n`;
