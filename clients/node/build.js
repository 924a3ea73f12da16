// Builds the native part for this machine, and puts it where lib/native.js looks. It needs Rust and a C compiler.
"use strict";
const { execFileSync } = require("node:child_process");
const { copyFileSync, mkdirSync } = require("node:fs");
const { join } = require("node:path");

const command = ["build", "--release", "--locked", "-p", "ringway-node", "--message-format", "json-render-diagnostics"];
const messages = execFileSync("cargo", command, { cwd: __dirname, stdio: [0, "pipe", 2], maxBuffer: 1 << 28 });
/** @type {{ target?: { name: string }, filenames?: string[] }[]} */
const artifacts = messages.toString().trim().split("\n").map((line) => JSON.parse(line));
const library = artifacts.findLast(({ target }) => target?.name === "ringway_node")?.filenames?.[0];
if (!library) throw new Error("cargo built no library");

mkdirSync(join(__dirname, "native"), { recursive: true });
copyFileSync(library, join(__dirname, "native", `${process.platform}-${process.arch}.node`));
// npm packs no links.
for (const name of ["LICENSE-APACHE", "LICENSE-MIT"]) copyFileSync(join(__dirname, "../..", name), join(__dirname, name));
