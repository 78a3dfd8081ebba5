import { type DeleteGroupResult, type DeleteOptions, groupInUse } from "../api/index.js";
import type { Catalog } from "../catalog/index.js";
import { groupTopicNames } from "../format/index.js";
import type { DeletionRequests } from "./deletion-requests.js";

/** Deletes a consumer group, and its retry and dead-letter topics if that is asked for. */
export class GroupDeleter {
  constructor(
    private readonly catalog: Pick<Catalog, "deleteGroups" | "topicConfigs" | "offsets">,
    private readonly consumers: { groupsInUse(): ReadonlySet<string> },
    private readonly deletions: Pick<DeletionRequests, "delete">,
  ) {}

  /** The topics go first: a protected one refuses the whole call, and after a crash the group shows what is left to do. */
  async deleteGroup(name: string, topicOptions: DeleteOptions | undefined): Promise<DeleteGroupResult> {
    const { catalog } = this;
    this.checkUnused(name);
    // Its only offsets may be on these topics.
    const hadOffsets = catalog.offsets.topicsOf(name).length > 0;
    const topics =
      topicOptions &&
      (await this.deletions.delete(groupTopicNames(name, catalog.topicConfigs.configs.keys()), topicOptions));
    this.checkUnused(name);
    const existed = (await catalog.deleteGroups([name], { withOffsets: true })) || hadOffsets;
    return { existed, ...(topics && { topics }) };
  }

  private checkUnused(name: string): void {
    if (this.consumers.groupsInUse().has(name)) throw groupInUse(name);
  }
}
