// A bare member of the mesh that records what it is told. Run as a script, it is one that tests can kill or freeze.
import { Mesh } from '#src/cluster/net/mesh.js';

export async function joinMesh(id, { address, nats, nodeTimeoutMs = 10_000, block, onExpelled }) {
  const profile = { hostname: 'test', pid: process.pid, resources: { cpus: 1 } };
  const mesh = await Mesh.connect({ id, address, nats, profile, nodeTimeoutMs });
  const peer = { mesh, alive: new Set(), died: [], messages: [], warnings: [], expelled: undefined };
  await mesh.join({
    onJoined: (other) => peer.alive.add(other),
    onDied: (other) => peer.alive.delete(other) && peer.died.push(other),
    onMessage: (from, message) => peer.messages.push(message),
    readChunk: (number, offset, length) =>
      number === 1 ? block.subarray(offset, offset + length) : undefined,
    onExpelled: onExpelled ?? ((reason) => (peer.expelled = reason)),
    warn: (text) => peer.warnings.push(text),
  });
  return peer;
}

if (process.argv[1] === import.meta.filename) {
  await joinMesh(process.argv[2], {
    address: process.env.MOBULA_ADDRESS,
    onExpelled(reason) {
      console.error(reason.message);
      process.exitCode = 3;
    },
  });
  console.error('joined');
}
