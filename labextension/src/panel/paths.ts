/** How many leading parts all the paths share. */
export function sharedDepth(paths: string[][]): number {
  const [first = []] = paths;
  const differing = first.findIndex((part, depth) => paths.some((path) => path[depth] !== part));
  return differing < 0 ? first.length : differing;
}
