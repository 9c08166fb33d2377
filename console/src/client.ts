export * from "../../clients/typescript/src/index.js";
export { leadingTerms, type SortKey, sortKeys } from "../../clients/typescript/src/order.js";
