// Links between the views.

import { isJob } from "./api.js";
import { el, named } from "./dom.js";

const withQuery = (page, query) => `#/${page}?${new URLSearchParams(query)}`;

/** The page of a job or a dataset. */
export const addressOf = (id) => `#/${isJob(id) ? "jobs" : "datasets"}/${id}`;

export const linkOf = ({ id, name }) => el("a", { href: addressOf(id) }, named(name || id));

export const linkOrDeleted = (source) => (source ? linkOf(source) : "deleted");

/** The form for a job, with a part of a spec filled in. */
export const newJobAddress = (spec) => withQuery("new", { spec: JSON.stringify(spec) });

/** `field` is one to go to. With `best`, the form has the settings that `tune` chose. */
export const runAgainAddress = (job, query = {}) => withQuery("new", { again: job.id, ...query });

export const compareAddress = (ids) => withQuery("compare", { jobs: ids });
