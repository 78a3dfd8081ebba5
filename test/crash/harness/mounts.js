import { execFileSync } from "node:child_process";
import { mkdirSync, mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";

function run(command, ...values) {
  const PATH = `${process.env.PATH}:/usr/sbin:/sbin`;
  execFileSync(command, values, { stdio: "pipe", env: { ...process.env, PATH } });
}

/** A scratch directory with a mount point in it, for one test. Skips the test where this user cannot mount. */
export function mountPoint(context) {
  context.skip(process.platform !== "linux" || process.getuid() !== 0, "mounting a file system needs root on Linux");
  const scratch = mkdtempSync(join(tmpdir(), "jettison-mount-"));
  const path = join(scratch, "volume");
  mkdirSync(path);
  let isMounted = false;
  const point = {
    scratch,
    path,
    /** Returns the image's path. No blocks are kept back for root, and nothing is left to do in the background. */
    makeExt4(size) {
      const image = join(scratch, "ext4.img");
      run("mkfs.ext4", "-q", "-b", "4096", "-m", "0", "-E", "lazy_itable_init=0,lazy_journal_init=0", image, size);
      return image;
    },
    mount(...values) {
      run("mount", ...values, path);
      isMounted = true;
    },
    unmount() {
      run("umount", path);
      isMounted = false;
    },
    /** Root in a container may still lack the right, a loop device or a tool. In CI that is a failure. */
    setUpOrSkip(setUp) {
      try {
        setUp();
      } catch (error) {
        context.skip(!process.env.CI, `this machine cannot make the file system: ${error.message}`);
        throw error;
      }
    },
  };
  context.onTestFinished(() => {
    if (isMounted) run("umount", "--lazy", path);
    rmSync(scratch, { recursive: true });
  });
  return point;
}
