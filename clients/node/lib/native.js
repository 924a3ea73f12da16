"use strict";
const { existsSync } = require("node:fs");
const { join } = require("node:path");

const platform = `${process.platform}-${process.arch}`;
const file = join(__dirname, "..", "native", `${platform}.node`);
if (!existsSync(file)) {
  throw new Error(`this ringway package was not built for ${platform}; run \`npm pack\` in clients/node on such a machine`);
}
module.exports = require(file);
