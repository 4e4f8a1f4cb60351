// An agent's user is system:karmada:agent:MEMBER:HASH, with the hash of the first key that it had.
// karmadactl and earlier versions of fedctl use the plain name, without a hash.
import crypto from 'crypto';
import api from 'api.js';

const PREFIX = 'system:karmada:agent:';
const GENERATOR = `${PREFIX}rbac-generator`;
const GROUP = 'system:karmada:agents';
const NAME = /^[a-z0-9]([-a-z0-9]{0,46}[a-z0-9])?$/;
const PEM = /^-----BEGIN CERTIFICATE REQUEST-----([A-Za-z0-9+\/]+={0,2})-----END CERTIFICATE REQUEST-----$/;
const COMMON_NAME = '0603550403', ORGANIZATION = '060355040a';
const UTF8_STRING = 0x0c, PRINTABLE_STRING = 0x13;

function memberOf(user) {
    return (user || '').startsWith(PREFIX) ? user.slice(PREFIX.length).split(':')[0] : null;
}

function isName(name) {
    return typeof name === 'string' && NAME.test(name);
}

function isPlain(user) {
    return user === PREFIX + memberOf(user);
}

function unreadable() {
    return api.refusal(`a token may ask only for a certificate with the subject O=${GROUP}, CN=${PREFIX}NAME`);
}

// The DER elements that follow one another in these bytes.
function elements(bytes) {
    const found = [];
    let at = 0;
    while (at < bytes.length) {
        const first = bytes[at + 1], extra = first > 0x80 ? first - 0x80 : 0, start = at + 2 + extra;
        if (first === undefined || first === 0x80 || extra > 2 || start > bytes.length) {
            throw unreadable();
        }
        const end = start + (extra ? bytes.readUIntBE(at + 2, extra) : first);
        if (end > bytes.length) {
            throw unreadable();
        }
        found.push({tag: bytes[at], whole: bytes.subarray(at, end), content: bytes.subarray(start, end)});
        at = end;
    }
    return found;
}

function exactly(count, bytes) {
    const found = elements(bytes);
    if (found.length !== count) {
        throw unreadable();
    }
    return found;
}

// It takes only the one form that every client sends, so Kubernetes cannot read another name out of the request.
function ofSigningRequest(encoded) {
    const text = Buffer.from(encoded || '', 'base64').toString();
    const block = PEM.exec(text.replace(/[\r\n]/g, ''));
    if (!block) {
        throw unreadable();
    }
    const request = exactly(1, Buffer.from(block[1], 'base64'))[0];
    const fields = exactly(4, exactly(3, request.content)[0].content);
    const subject = {};
    exactly(2, fields[1].content).forEach(set => {
        const attribute = exactly(2, exactly(1, set.content)[0].content);
        if (![UTF8_STRING, PRINTABLE_STRING].includes(attribute[1].tag)) {
            throw unreadable();
        }
        subject[Buffer.from(attribute[0].whole).toString('hex')] = Buffer.from(attribute[1].content).toString();
    });
    if (subject[ORGANIZATION] !== GROUP || !isName(memberOf(subject[COMMON_NAME]))) {
        throw unreadable();
    }
    const key = crypto.createHash('sha256').update(Buffer.from(fields[2].whole)).digest('hex').slice(0, 32);
    return {user: subject[COMMON_NAME], key};
}

export default {PREFIX, GENERATOR, memberOf, isName, isPlain, ofSigningRequest};
