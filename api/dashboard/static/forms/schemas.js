// What the service takes, from its OpenAPI document. A field that it gains appears by itself.

import { get } from "../api.js";

/** `spec` and `upload` have the JSON Schema of each field, by its dotted path. */
export async function loadSchemas(signal) {
  const { paths, components } = await get("openapi.json", signal);

  function leaves(properties, prefix) {
    return Object.entries(properties).flatMap(([name, schema]) => {
      const { $ref } = typeOf(schema);
      const section = $ref && components.schemas[$ref.split("/").pop()].properties;
      return section ? leaves(section, `${prefix}${name}.`) : [[prefix + name, schema]];
    });
  }

  const { params: _eachModelHasItsOwn, ...common } = components.schemas.JobSpec.properties;
  const query = paths["/v1/datasets"].post.parameters.filter((each) => each.in === "query");
  return {
    spec: Object.fromEntries(leaves(common, "")),
    upload: Object.fromEntries(query.map(({ name, schema }) => [name, schema])),
  };
}

/** A field that may be left out is a union with null. */
export const typeOf = (schema) => schema.anyOf?.[0] ?? schema;

export const valueAt = (spec, path) => path.split(".").reduce((part, name) => part?.[name], spec);

export const isWithin = (path, section) => path === section || path.startsWith(`${section}.`);

/** Pairs of a dotted path and a value, as a spec. */
export function nested(pairs) {
  const spec = {};
  for (const [path, value] of pairs) {
    const names = path.split(".");
    const last = names.pop();
    names.reduce((part, name) => (part[name] ??= {}), spec)[last] = value;
  }
  return spec;
}

/** The inverse of `nested`. A search space stays one value, since its keys are paths. */
export const flattened = (spec, prefix = "") =>
  Object.entries(spec).flatMap(([name, value]) =>
    value?.constructor === Object && prefix + name !== "tune.space"
      ? flattened(value, `${prefix}${name}.`)
      : [[prefix + name, value]],
  );

/** Messages may name a field by its path, by its last part, or by its section. */
export const pathNamed = (name, paths) =>
  paths.find((path) => path === name) ??
  paths.find((path) => path.endsWith(`.${name}`) || isWithin(path, name));
