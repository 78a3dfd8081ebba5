export const ADMIN = { accessKey: "operator", secretKey: "operator-secret" };
export const ORDINARY = { accessKey: "application", secretKey: "application-secret" };
export const WRONG_SECRET = { ...ORDINARY, secretKey: "not-the-secret" };
export const ACCOUNTS = [{ ...ADMIN, admin: true }, ORDINARY];

/** The settings with which a Java broker serves ADMIN alone. */
export function javaAccessControl(line) {
  if (line.major >= 5) {
    return {
      authenticationEnabled: true,
      authenticationMetadataProvider:
        "org.apache.rocketmq.auth.authentication.provider.LocalAuthenticationMetadataProvider",
      initAuthenticationUser: JSON.stringify({ username: ADMIN.accessKey, password: ADMIN.secretKey }),
    };
  }
  // JSON is YAML too.
  return { aclEnable: true, files: { "plain_acl.yml": JSON.stringify({ accounts: [{ ...ADMIN, admin: true }] }) } };
}
