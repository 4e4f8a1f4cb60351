"""The requests for S3, which are caught before they are sent."""

import base64
import hashlib

import pytest

from fedctl.base.errors import InputError
from fedctl.lifecycle.backup.s3 import S3Path


class Caught(BaseException):
    pass


@pytest.fixture
def request_of(home, monkeypatch):
    def catch(request, **_):
        raise Caught(request)

    def make(operation, variables, **arguments):
        credentials = {"AWS_ACCESS_KEY_ID": "stand-in", "AWS_SECRET_ACCESS_KEY": "stand-in"}
        for name, value in (credentials | variables).items():
            monkeypatch.setenv(name, value)
        client = S3Path.parse("s3://backups/").client
        client.meta.events.register("before-send.s3", catch)
        with pytest.raises(Caught) as caught:
            getattr(client, operation)(Bucket="backups", Key="file", **arguments)
        return caught.value.args[0]

    return make


@pytest.mark.parametrize(
    ("operation", "arguments"), [("put_object", {}), ("upload_part", {"UploadId": "1", "PartNumber": 1})]
)
def test_each_upload_has_the_checksum_that_object_lock_demands(request_of, operation, arguments):
    sent = request_of(operation, {"AWS_ENDPOINT_URL": "https://s3.test"}, Body=b"part", **arguments)
    assert sent.headers["Content-MD5"] == base64.b64encode(hashlib.md5(b"part").digest())


@pytest.mark.parametrize(
    ("variables", "url"),
    [
        (
            {"AWS_ENDPOINT_URL": "https://oss-cn-hangzhou.aliyuncs.com"},
            "backups.oss-cn-hangzhou.aliyuncs.com/file",
        ),
        (
            {"AWS_ENDPOINT_URL": "https://cos.ap-beijing.myqcloud.com"},
            "backups.cos.ap-beijing.myqcloud.com/file",
        ),
        ({"AWS_ENDPOINT_URL": "https://s3.test"}, "s3.test/backups/file"),
        (
            {"AWS_ENDPOINT_URL": "https://s3.test", "FEDCTL_S3_ADDRESSING_STYLE": "virtual"},
            "backups.s3.test/file",
        ),
        ({"AWS_REGION": "cn-north-1"}, "backups.s3.cn-north-1.amazonaws.com.cn/file"),
    ],
)
def test_each_cloud_gets_the_address_that_it_expects(request_of, variables, url):
    assert request_of("get_object", variables).url == f"https://{url}"


def test_an_unknown_addressing_style_is_refused(request_of):
    with pytest.raises(InputError, match="FEDCTL_S3_ADDRESSING_STYLE"):
        request_of("get_object", {"FEDCTL_S3_ADDRESSING_STYLE": "dns"})
