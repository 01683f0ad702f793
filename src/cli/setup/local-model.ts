import { formatBytes } from "../../models/hub/progress.js";
import { modelsFolder } from "../../models/hub/repository.js";
import { hubOrigin } from "../../models/hub/request.js";
import { LLAMA } from "../../models/local/llama.js";
import { DEFAULT_LOCAL_MODEL, fetchWeights, isCached, parseWeights } from "../../models/local/weights.js";
import { UsageError } from "../../values/errors.js";
import { findPeer, installCommand, packagesFolder } from "../../values/peers.js";
import { note } from "../report.js";
import { canAsk, confirm } from "../terminal/questions.js";
import { installPeer } from "./install.js";

/**
 * If `id` is a local model, installs its engine and downloads its weights as needed. At a terminal it asks first.
 * Without a terminal it still downloads the weights, but installs no program.
 */
export async function prepareModel(id: string | undefined, signal: AbortSignal): Promise<void> {
  const [isLocal, name] = /^local(?:\/(.*))?$/s.exec(id ?? "") ?? [];
  if (!isLocal) return;
  const weights = parseWeights(name);
  const toDownload = "repository" in weights && !isCached(weights) ? weights : undefined;
  const installed = findPeer(LLAMA) !== undefined;
  if (installed && !toDownload) return;

  note(`${id} runs on this machine, with no key. The first time, it has to:`);
  if (!installed) note(`  install ${LLAMA.name}@${LLAMA.version} from npm (up to 750 MB), in ${packagesFolder()}`);
  if (toDownload) {
    const { repository } = toDownload;
    const details =
      toDownload === DEFAULT_LOCAL_MODEL
        ? ` (${formatBytes(DEFAULT_LOCAL_MODEL.size)}, ${DEFAULT_LOCAL_MODEL.licence})`
        : "";
    note(`  download ${repository.id}${details} from ${new URL(hubOrigin()).host}, to ${modelsFolder()}`);
  }
  if (canAsk() && !(await confirm("Go ahead?", true, { signal }))) {
    throw new UsageError(`Nothing was installed or downloaded, so ${id} cannot run; choose another model.`);
  }
  if (!installed && !canAsk()) {
    const command = installCommand(LLAMA, packagesFolder());
    throw new UsageError(`With no terminal to ask at, nothing is installed; run: ${command}`);
  }
  if (!installed) await installPeer(LLAMA, signal);
  if (toDownload) await fetchWeights(toDownload, { signal });
}
