// Holds a quiet watch, a lease and a lock with npm's etcd3, until its input ends. Then it checks that it still has them.
const { once } = require("node:events");
const { Etcd3 } = require("etcd3");

async function main() {
  const client = new Etcd3({ hosts: process.argv.slice(2) });
  const watcher = await client.watch().key("quiet").create();
  watcher.on("error", fail);
  const lease = client.lease(20);
  lease.on("lost", fail);
  await lease.put("leased").value("yes");
  const lock = await client.lock("lock").ttl(20).acquire();
  console.log("holding");

  await once(process.stdin.resume(), "end");
  const event = once(watcher, "put");
  await client.put("quiet").value("no more");
  const [{ value }] = await event;
  console.log(`event: ${value}; leased: ${await client.get("leased")}; locks: ${await client.getAll().prefix("lock").count()}`);
  await lock.release();
  process.exit(0);
}

function fail(error) {
  console.error(error);
  process.exit(1);
}

main().catch(fail);
