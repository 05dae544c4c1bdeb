const MIB = 1024 * 1024;

/** 50,000 Ingresses with their Services are about 40 MiB as people write them, and 200 as kubectl's JSON. */
export const MAX_FILE_BYTES = 256 * MIB;
/** For one YAML document or list item. Parsing takes up to 60 times this in memory; etcd stores 1.5 MiB. */
export const MAX_DOCUMENT_LENGTH = 16 * MIB;
/** The deepest real manifests, CRDs, have about 40 levels. */
export const MAX_DEPTH = 100;
/** How many values the aliases of one file may stand for: 20 in each of 100,000 objects. */
export const MAX_ALIASED_VALUES = 2_000_000;
export const MAX_PROBLEMS_PER_FILE = 1000;

export const inMib = (bytes: number): string => `${bytes / MIB} MiB`;
