import { FakeHost } from '../support/fake-host.ts';
import { artifactOf, fakeSeal, PODMAN } from '../support/fake-supplies.ts';
import { hostContract } from '../support/host-contract.ts';
import { VirtualClock } from '../support/virtual-clock.ts';

const clock = new VirtualClock();
const host = new FakeHost(clock);
await host.files.write(PODMAN, '');

hostContract({
  seal: fakeSeal,
  serve: artifactOf,
  connect: () => host.connect(),
  async eventually(check) {
    for (let waited = 0; waited < 10_000; waited += 10) {
      if (
        await check().then(
          () => true,
          () => false,
        )
      )
        return;
      await clock.advance(10);
    }
    await check();
  },
});
