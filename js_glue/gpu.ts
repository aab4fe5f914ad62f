// A device as one session sees it: with the session's settings, and its own pool and error scopes.

import { Commands } from "./commands";
import type { Context } from "./context";
import { fault } from "./errors";
import { FrameCapture } from "./frame-capture";
import { log } from "./log";
import { Lookahead } from "./lookahead";
import type { Pipelines } from "./pipelines";
import { Pool } from "./pool";
import { Scopes } from "./scopes";
import type { SessionSettings } from "./settings";

export class Gpu {
  readonly device: GPUDevice;
  readonly pipelines: Pipelines;
  readonly software: boolean;
  readonly scopes: Scopes;
  readonly commands: Commands;
  readonly pool: Pool;
  readonly frames?: FrameCapture;

  /** One that is no session's serves the tensors that users upload. */
  constructor(
    readonly context: Context,
    readonly settings: SessionSettings,
    isSession: boolean,
    readonly provider: "webgpu" | "webgl" = "webgpu",
  ) {
    this.device = context.device;
    this.pipelines = context.pipelines;
    this.software = context.software;
    this.checkBackend();
    this.scopes = new Scopes(this);
    // WebGL issues commands as they are encoded.
    const lookahead = isSession && provider === "webgpu" ? new Lookahead(this.device) : undefined;
    this.commands = new Commands(this.device, context.stream, this.scopes, lookahead);
    this.frames = settings.enablePIXCapture ? new FrameCapture(this.device) : undefined;
    this.pool = new Pool(this, isSession);
  }

  get firstTimestamp(): bigint | undefined {
    return this.context.firstTimestamp;
  }

  set firstTimestamp(timestamp: bigint | undefined) {
    this.context.firstTimestamp = timestamp;
  }

  /** Throws unless a feed that comes from there can be used here. */
  admit(name: string, origin: Gpu): void {
    origin.scopes.checkUsable();
    if (origin.context === this.context) return;
    throw fault("InvalidArgument", `The feed '${name}' is on another device than the session`);
  }

  /** The session's tensors stay valid. */
  close(): void {
    this.pool.close();
    this.commands.lookahead?.clear();
    this.frames?.release();
  }

  private checkBackend(): void {
    const wanted = this.settings.dawnBackendType;
    if (!wanted) return;
    const { backend } = (this.context.info ?? {}) as { backend?: string };
    if (backend?.toLowerCase() === wanted.toLowerCase()) return;
    const advice =
      "A page cannot choose: Chrome takes D3D12 on Windows, and Vulkan on Linux with --enable-features=Vulkan.";
    if (backend) throw fault("DeviceError", `dawnBackendType is ${wanted}, but the adapter uses ${backend}. ${advice}`);
    const unknown = "the browser does not name its backend, as Chrome does with --enable-webgpu-developer-features";
    log("warning", `dawnBackendType cannot be checked: ${unknown}. ${advice}`, this.settings);
  }
}
