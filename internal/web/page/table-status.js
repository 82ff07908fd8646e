// The status of the table whose page is open, which that page and its questions share.

/** @import { TableView } from "./types.js" */
import { onLeave } from "./address.js";
import { Feed } from "./feed.js";

/** @type {Feed<TableView>} */
export const tableStatus = new Feed(1);
onLeave(() => tableStatus.clear());
