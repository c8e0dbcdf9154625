// Test hosts: network namespaces, each joined to this process's own by a link that can be cut.
import { execFileSync } from 'node:child_process';
import { fileURLToPath } from 'node:url';
import { startChild } from '#src/testing/child.js';

export const HUB = '10.77.0.1';
const CLI = fileURLToPath(new URL('../../dist/cli.js', import.meta.url));
const sh = (script, prefix = []) => {
  const [command, ...args] = [...prefix, 'sh', '-ec', script];
  execFileSync(command, args);
};

/** This process must already be in a network namespace of its own. */
export function setUpHub() {
  sh(`ip link set lo up; ip addr add ${HUB}/32 dev lo`);
}

export async function addHost(number) {
  const holder = await startChild(
    ['unshare', '--net', 'sh', '-c', 'echo ready >&2; exec sleep infinity'],
    /ready/,
  );
  const inside = ['nsenter', '--target', String(holder.pid), '--net'];
  const [link, net] = [`host${number}`, `10.77.${number}`];
  sh(
    `ip link add ${link} type veth peer name eth0 netns ${holder.pid}; ip addr add ${net}.1/24 dev ${link}; ip link set ${link} up`,
  );
  sh(`ip addr add ${net}.2/24 dev eth0; ip link set eth0 up; ip route add default via ${net}.1`, inside);
  return {
    setLink: (state) => sh(`ip link set ${link} ${state}`),
    async startNode(address, flags) {
      const env = { ...process.env, MOBULA_ADDRESS: address };
      const child = await startChild([...inside, process.execPath, CLI, 'node', ...flags], /has joined/, {
        env,
      });
      return { ...child, id: /node (\S+) has joined/.exec(child.log())[1] };
    },
    remove: () => holder.signal('SIGKILL'),
  };
}
