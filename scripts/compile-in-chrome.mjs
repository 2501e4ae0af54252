// Gives each WGSL file in a folder to Dawn, Chrome's WebGPU, and makes its pipeline. Dawn's null back end needs no GPU.
// Usage: node compile-in-chrome.mjs FOLDER, from a folder where npm's `webgpu` package is installed.
import { readFileSync, readdirSync } from "node:fs";
import { createRequire } from "node:module";
import { join } from "node:path";
import { pathToFileURL } from "node:url";

const { create } = await import(pathToFileURL(createRequire(join(process.cwd(), "/")).resolve("webgpu")));
const gpu = create(["backend=null"]);
const device = await (await gpu.requestAdapter()).requestDevice();

const folder = process.argv[2];
const files = readdirSync(folder);
let rejected = 0;
for (const file of files) {
  const code = readFileSync(join(folder, file), "utf8");
  device.pushErrorScope("validation");
  const module = device.createShaderModule({ code });
  // A variant beyond WebGPU's default limits is only compiled.
  if (!file.includes(".large.")) {
    device.createComputePipeline({ layout: "auto", compute: { module } });
  }
  const error = await device.popErrorScope();
  if (error) {
    rejected += 1;
    console.error(`${file}: ${error.message}`);
  }
}
console.log(`Chrome's compiler accepts ${files.length - rejected} of ${files.length} variants.`);
process.exit(rejected > 0 || files.length === 0 ? 1 : 0);
