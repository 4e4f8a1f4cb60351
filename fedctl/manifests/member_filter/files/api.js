// The filter's own requests, and its errors.
const CLUSTERS = '/apis/cluster.karmada.io/v1alpha1/clusters';
const PASS = {};
const REASONS = {400: 'BadRequest', 403: 'Forbidden', 409: 'Conflict', 500: 'InternalError'};

function failure(code, text) {
    return {
        kind: 'Status', apiVersion: 'v1', status: 'Failure', code,
        reason: REASONS[code], message: `member-filter: ${text}`,
    };
}

function refusal(text) {
    return failure(403, text);
}

function statusOf(r, error) {
    const status = error.kind === 'Status' ? error : failure(500, `${error}`);
    if (status.code === 403 || status.code >= 500) {
        r.warn(`${r.headersIn['X-Remote-User']}: ${status.message}`);
    }
    return status;
}

function send(r, location, method, path, body) {
    return r.subrequest(location, {method, args: path, body: body ? JSON.stringify(body) : ''});
}

// Null if the object does not exist.
async function ask(r, method, path, body) {
    const reply = await send(r, path.startsWith(CLUSTERS) ? '/_/clusters' : '/_/api', method, path, body);
    if (reply.status === 404 && method !== 'POST') {
        return null;
    }
    if (reply.status < 200 || reply.status >= 300) {
        const text = `its own request ${method} ${path} got ${reply.status}: ${reply.responseText}`;
        throw failure(reply.status === 409 ? 409 : 500, text.slice(0, 600));
    }
    return reply;
}

async function call(r, method, path, body) {
    const reply = await ask(r, method, path, body);
    return reply && JSON.parse(reply.responseText);
}

function get(r, path) {
    return call(r, 'GET', path);
}

async function asCaller(r, method, path, body) {
    const reply = await send(r, '/_/as-caller', method, path, body);
    return {code: reply.status, text: reply.responseText};
}

function canonical(value) {
    if (value === null || typeof value !== 'object') {
        return value;
    }
    return Array.isArray(value) ? value.map(canonical) : Object.keys(value).sort().map(k => [k, canonical(value[k])]);
}

// Kubernetes stores no empty value, so all of them are the same.
function same(first, second) {
    const text = value => JSON.stringify(canonical(value || [])) || '';
    return text(first) === text(second);
}

export default {CLUSTERS, PASS, failure, refusal, statusOf, ask, call, get, asCaller, same};
