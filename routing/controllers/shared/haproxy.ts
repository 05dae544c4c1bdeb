export const isHashAlgorithm = (algorithm: string): boolean =>
  /^\s*(source|uri|url_param|hdr|rdp-cookie|hash)\b/.test(algorithm);
