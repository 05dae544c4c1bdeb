import { readManifests, type Manifests } from "../../../files/index.js";

export const SERVICE = `apiVersion: v1
kind: Service
metadata:
  name: web
  annotations:
    note: "é"
spec:
  ports:
    - port: 80
`;

export const INGRESS = `apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: web
spec:
  rules:
    - http:
        paths:
          - pathType: ImplementationSpecific
            backend:
              service: { name: web, port: { number: 80 } }
`;

export const named = (name: string): string => SERVICE.replace("name: web", `name: ${name}`);

/** Reads text, bytes or, as indented JSON, a value. */
export function read(input: unknown, defaultNamespace?: string): Promise<Manifests> {
  const text = typeof input === "string" ? input : JSON.stringify(input, null, 2);
  const bytes = Buffer.isBuffer(input) ? input : Buffer.from(text);
  return readManifests(["-"], { stdin: async () => bytes, defaultNamespace });
}

export const namesIn = ({ objects }: Manifests): string[] => objects.map(({ metadata }) => metadata.name);

export const asItem = (yaml: string, indent = ""): string =>
  `${indent}- ${yaml.trimEnd().replaceAll("\n", `\n${indent}  `)}\n`;
