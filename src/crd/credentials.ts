/** A repository's URL may carry a password or a token. These keep it out of whatever is shown, logged or recorded. */

/** The second branch is for a password with an unescaped "/", which git rejects with a message that quotes it. */
const USER_INFO = /^([a-z][a-z0-9+.-]*:\/\/)([^/]*|[^/:[]*:(?!\d+\/).*)@/is;
const QUERY = /^(https?:\/\/[^?]*)\?(.*)$/is;

export function withoutCredentials(repo: string): string {
  const keepSshUser = (_: string, scheme: string, userInfo: string): string =>
    isSshUser(scheme, userInfo) ? `${scheme}${userInfo}@` : scheme;
  return repo.replace(USER_INFO, keepSshUser).replace(QUERY, '$1');
}

/** Text about the repository, such as git's messages, without its credentials or those of any other URL. */
export function redact(text: string, repo: string): string {
  const [, scheme = '', userInfo = ''] = USER_INFO.exec(repo) ?? [];
  const password = userInfo.slice(userInfo.indexOf(':') + 1);
  const secrets = [...(isSshUser(scheme, userInfo) ? [] : [userInfo, password]), QUERY.exec(repo)?.[2] ?? ''];
  return secrets
    .flatMap((secret) => [secret, percentDecoded(secret)])
    .filter((secret) => secret !== '')
    .reduce((result, secret) => result.replaceAll(secret, '***'), text.replaceAll(repo, withoutCredentials(repo)))
    .replace(/(https?:\/\/)[^/\s]*@/gi, '$1');
}

/** Over HTTP a lone user name is often a token; over SSH it never is. */
function isSshUser(scheme: string, userInfo: string): boolean {
  return /ssh/i.test(scheme) && !userInfo.includes(':');
}

function percentDecoded(text: string): string {
  try {
    return decodeURIComponent(text);
  } catch {
    return text;
  }
}

/** For messages that may quote what was typed, such as a token in the place of its file's name. */
export function withoutTokens(text: string): string {
  return text.replace(/(flotilla1\.\w+\.)[-\w]+\.\w+/g, '$1***');
}
